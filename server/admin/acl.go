package admin

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"

	"moonbase/datatypes/resp"
	"moonbase/server/acl"
	"moonbase/server/command"
	"moonbase/server/engine"
)

func (a *Admin) aclCommands() []*command.Spec {
	const (
		anyone = command.NoScript | command.Loading | command.Stale
		admin  = anyone | command.Admin
	)
	changes := admin | a.userChangeFlags()
	return command.Group("server", []*command.Spec{
		{Name: "acl", Arity: -2, Since: "6.0.0", Summary: "Manages users and their permissions.", Subcommands: []*command.Spec{
			{Name: "cat", Arity: -2, Flags: anyone, Since: "6.0.0",
				Syntax: "[category]", Summary: "Lists the categories, or the commands in one.", Run: a.handler(aclCat)},
			{Name: "deluser", Arity: -3, Flags: changes, Since: "6.0.0",
				Syntax: "username [username ...]", Summary: "Deletes users and closes their connections.", Run: a.handler(aclDelUser)},
			{Name: "dryrun", Arity: -4, Flags: admin, Since: "7.0.0",
				Syntax: "username command [arg [arg ...]]", Summary: "Says whether a user may run a command, without running it.", Run: a.handler(aclDryRun)},
			{Name: "genpass", Arity: -2, Flags: anyone, Since: "6.0.0",
				Syntax: "[bits]", Summary: "Returns an unpredictable password.", Run: a.handler(aclGenPass)},
			{Name: "getuser", Arity: 3, Flags: admin, Since: "6.0.0",
				Syntax: "username", Summary: "Describes a user.", Run: a.handler(aclGetUser)},
			{Name: "list", Arity: 2, Flags: admin, Since: "6.0.0",
				Summary: "Gives each user as a line of an ACL file.", Run: a.handler(aclList((*acl.User).String))},
			{Name: "load", Arity: 2, Flags: changes, Since: "6.0.0",
				Summary: "Replaces all users with those in the ACL file.", Run: a.handler(aclLoad)},
			{Name: "log", Arity: -2, Flags: admin, Since: "6.0.0",
				Syntax: "[count|RESET]", Summary: "Lists or clears the latest refusals.", Run: a.handler(aclLog)},
			{Name: "save", Arity: 2, Flags: admin, Since: "6.0.0",
				Summary: "Writes all users to the ACL file.", Run: a.handler(aclSave)},
			{Name: "setuser", Arity: -3, Flags: changes, Since: "6.0.0",
				Syntax: "username [rule [rule ...]]", Summary: "Creates or changes a user.", Run: a.handler(aclSetUser)},
			{Name: "users", Arity: 2, Flags: admin, Since: "6.0.0",
				Summary: "Lists the users' names.", Run: a.handler(aclList((*acl.User).Name))},
			{Name: "whoami", Arity: 2, Flags: anyone, Since: "6.0.0",
				Summary: "Returns the name of the connection's user.", Run: a.handler(aclWhoAmI)},
		}},
	})
}

func aclCat(c call) error {
	if len(c.Args) > 3 {
		return command.ErrSubcommandSyntax(c.Args)
	}
	names := acl.Categories
	if len(c.Args) == 3 {
		inCategory := acl.InCategory(string(c.Args[2]))
		if inCategory == nil {
			return fmt.Errorf("ERR Unknown category '%s'", command.Clip(c.Args[2], command.MaxQuoted))
		}
		names = nil
		for cmd := range c.Engine.Table().All() {
			if inCategory(&cmd.ACL) {
				names = append(names, cmd.Name)
			}
		}
	}
	command.WriteTexts(c.Reply, c.Reply.Array, names)
	return nil
}

func aclSetUser(c call) error {
	name := string(c.Args[2])
	if err := c.changeUsers(func(users *acl.Users) error { return users.Set(name, command.AsStrings(c.Args[3:])) }); err != nil {
		return err
	}
	c.killClients(func(s *engine.Session) bool { return s.User().Name() == name && s.LostAccess() })
	return c.replyOnceSpread(answerOK)
}

func aclDelUser(c call) error {
	var deleted int
	err := c.changeUsers(func(users *acl.Users) (err error) {
		deleted, err = users.Delete(command.AsStrings(c.Args[2:]))
		return err
	})
	if err != nil {
		return err
	}
	c.killClients(func(s *engine.Session) bool { return s.Account().Deleted() })
	return c.replyOnceSpread(func(reply resp.Reply) { reply.Int(int64(deleted)) })
}

func aclLoad(c call) error {
	if err := c.changeUsers(c.admin.loadUsers); err != nil {
		return err
	}
	c.killClients((*engine.Session).LostAccess)
	return c.replyOnceSpread(answerOK)
}

func aclSave(c call) error {
	if err := c.admin.saveUsers(); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	return c.ReplyOK()
}

func aclList(describe func(*acl.User) string) func(call) error {
	return func(c call) error {
		users := c.Engine.Users.List()
		c.Reply.Array(len(users))
		for _, user := range users {
			c.Reply.BulkString(describe(user))
		}
		return nil
	}
}

func aclWhoAmI(c call) error { return c.ReplyBulkOrNull([]byte(c.User().Name()), c.IsClient()) }

func aclGetUser(c call) error {
	account, r := c.Engine.Users.Find(string(c.Args[2])), c.Reply
	if account == nil {
		r.Null()
		return nil
	}
	describe := func(fields *command.OpenMap, s *acl.Selector) {
		fields.Key("commands").BulkString(strings.Join(s.Commands(), " "))
		fields.Key("keys").BulkString(strings.Join(s.Keys(), " "))
		fields.Key("channels").BulkString(strings.Join(s.Channels(), " "))
		if databases := s.Databases(); databases != nil {
			fields.Key("databases").BulkString(databases[0])
		}
	}
	user, fields := account.User(), command.BeginMap(r)
	command.WriteTexts(fields.Key("flags"), r.Set, user.Flags())
	command.WriteTexts(fields.Key("passwords"), r.Array, user.Hashes())
	describe(fields, user.Selectors()[0])
	fields.Key("selectors").Array(len(user.Selectors()) - 1)
	for _, s := range user.Selectors()[1:] {
		selector := command.BeginMap(r)
		describe(selector, s)
		selector.End()
	}
	fields.End()
	return nil
}

func aclDryRun(c call) error {
	account, args := c.Engine.Users.Find(string(c.Args[2])), c.Args[3:]
	if account == nil {
		return fmt.Errorf("ERR User '%s' not found", command.Clip(c.Args[2], command.MaxQuoted))
	}
	cmd, err := c.Engine.Resolve(args)
	if cmd == nil {
		return fmt.Errorf("ERR Command '%s' not found", command.Clip(args[0], command.MaxQuoted))
	} else if err != nil {
		return err
	}
	user := account.User()
	if d := c.CheckACL(user, cmd, args); d.Reason != acl.Allowed {
		c.Reply.BulkString(command.ExplainDenial(d, user, cmd, args))
		return nil
	}
	return c.ReplyOK()
}

func aclGenPass(c call) error {
	const maxBits = 4096
	bits, err := c.OptionalInt(256)
	if err != nil {
		return err
	}
	if bits <= 0 || bits > maxBits {
		return fmt.Errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxBits)
	}
	random := make([]byte, (bits+7)/8)
	rand.Read(random)
	c.Reply.BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func aclLog(c call) error {
	log := &c.Engine.ACLLog
	if len(c.Args) == 3 && command.IsWord(c.Args[2], "reset") {
		log.Clear()
		return c.ReplyOK()
	}
	count, err := c.OptionalInt(10)
	if err != nil {
		return err
	}
	entries := log.Latest(int(max(count, 0)))
	c.Reply.Array(len(entries))
	for _, entry := range entries {
		fields := command.BeginMap(c.Reply)
		fields.Key("count").Int(entry.Count)
		fields.Key("reason").BulkString(entry.Reason.String())
		fields.Key("context").BulkString(entry.Context)
		fields.Key("object").BulkString(entry.Object)
		fields.Key("username").BulkString(entry.User)
		fields.Key("age-seconds").Double(float64(c.Tx.Now()-entry.Updated.UnixMilli()) / 1000)
		fields.Key("client-info").BulkString(entry.Client)
		fields.Key("entry-id").Int(entry.ID)
		fields.Key("timestamp-created").Int(entry.Created.UnixMilli())
		fields.Key("timestamp-last-updated").Int(entry.Updated.UnixMilli())
		fields.End()
	}
	return nil
}
