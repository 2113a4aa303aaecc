package command

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"

	"moonbase/datatypes/resp"
	"moonbase/server/acl"
)

func init() {
	const (
		anyone = NoScript | Loading | Stale
		admin  = anyone | Admin
	)
	register("server", &Command{Name: "acl", Arity: -2, Since: "6.0.0", Summary: "Manages users and their permissions.", Subcommands: []*Command{
		{Name: "cat", Arity: -2, Flags: anyone, Since: "6.0.0",
			Syntax: "[category]", Summary: "Lists the categories, or the commands in one.", Run: aclCat},
		{Name: "deluser", Arity: -3, Flags: admin, Since: "6.0.0",
			Syntax: "username [username ...]", Summary: "Deletes users and closes their connections.", Run: aclDelUser},
		{Name: "dryrun", Arity: -4, Flags: admin, Since: "7.0.0",
			Syntax: "username command [arg [arg ...]]", Summary: "Says whether a user may run a command, without running it.", Run: aclDryRun},
		{Name: "genpass", Arity: -2, Flags: anyone, Since: "6.0.0",
			Syntax: "[bits]", Summary: "Returns an unpredictable password.", Run: aclGenPass},
		{Name: "getuser", Arity: 3, Flags: admin, Since: "6.0.0",
			Syntax: "username", Summary: "Describes a user.", Run: aclGetUser},
		{Name: "list", Arity: 2, Flags: admin, Since: "6.0.0",
			Summary: "Gives each user as a line of an ACL file.", Run: aclList((*acl.User).String)},
		{Name: "load", Arity: 2, Flags: admin, Since: "6.0.0",
			Summary: "Replaces all users with those in the ACL file.", Run: aclLoad},
		{Name: "log", Arity: -2, Flags: admin, Since: "6.0.0",
			Syntax: "[count|RESET]", Summary: "Lists or clears the latest refusals.", Run: aclLog},
		{Name: "save", Arity: 2, Flags: admin, Since: "6.0.0",
			Summary: "Writes all users to the ACL file.", Run: aclSave},
		{Name: "setuser", Arity: -3, Flags: admin, Since: "6.0.0",
			Syntax: "username [rule [rule ...]]", Summary: "Creates or changes a user.", Run: aclSetUser},
		{Name: "users", Arity: 2, Flags: admin, Since: "6.0.0",
			Summary: "Lists the users' names.", Run: aclList((*acl.User).Name)},
		{Name: "whoami", Arity: 2, Flags: anyone, Since: "6.0.0",
			Summary: "Returns the name of the connection's user.", Run: aclWhoAmI},
	}})
	registerInfo("Stats", func(e *Engine, r *report) {
		log := &e.access.log
		r.field("acl_access_denied_auth", log.Count(acl.DeniedAuth))
		r.field("acl_access_denied_cmd", log.Count(acl.DeniedCommand))
		r.field("acl_access_denied_key", log.Count(acl.DeniedKey))
		r.field("acl_access_denied_channel", log.Count(acl.DeniedChannel))
		r.field("acl_access_denied_db", log.Count(acl.DeniedDatabase))
	})
	registerStatReset(func(e *Engine) { e.access.log.ResetCounts() })
}

func asStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

// writeTexts writes an array or set, as begin says.
func writeTexts(r resp.Reply, begin func(int), texts []string) {
	begin(len(texts))
	for _, text := range texts {
		r.BulkString(text)
	}
}

func aclCat(c *Call) error {
	if len(c.args) > 3 {
		return errSubcommandSyntax(c.args)
	}
	names := acl.Categories
	if len(c.args) == 3 {
		inCategory := acl.InCategory(string(c.args[2]))
		if inCategory == nil {
			return fmt.Errorf("ERR Unknown category '%s'", clip(c.args[2], maxQuoted))
		}
		names = nil
		for cmd := range c.engine.table.Load().all() {
			if inCategory(&cmd.class) {
				names = append(names, cmd.Name)
			}
		}
	}
	writeTexts(c.reply, c.reply.Array, names)
	return nil
}

func aclSetUser(c *Call) error {
	name := string(c.args[2])
	if err := c.engine.access.users.Set(name, asStrings(c.args[3:])); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	c.killClients(func(s *Session) bool { return s.user().Name() == name && s.lostAccess() })
	return c.replyOK()
}

func aclDelUser(c *Call) error {
	deleted, err := c.engine.access.users.Delete(asStrings(c.args[2:]))
	if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	c.killClients(func(s *Session) bool { return s.account.Load().Deleted() })
	return c.replyInt(deleted)
}

func aclLoad(c *Call) error {
	if err := c.engine.loadUsers(); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	c.killClients((*Session).lostAccess)
	return c.replyOK()
}

func aclSave(c *Call) error {
	if err := c.engine.saveUsers(); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	return c.replyOK()
}

func aclList(describe func(*acl.User) string) func(*Call) error {
	return func(c *Call) error {
		users := c.engine.access.users.List()
		c.reply.Array(len(users))
		for _, user := range users {
			c.reply.BulkString(describe(user))
		}
		return nil
	}
}

func aclWhoAmI(c *Call) error { return c.replyBulkOrNull([]byte(c.user().Name()), c.conn != nil) }

func aclGetUser(c *Call) error {
	account, r := c.engine.access.users.Find(string(c.args[2])), c.reply
	if account == nil {
		r.Null()
		return nil
	}
	describe := func(fields *openMap, s *acl.Selector) {
		fields.key("commands").BulkString(strings.Join(s.Commands(), " "))
		fields.key("keys").BulkString(strings.Join(s.Keys(), " "))
		fields.key("channels").BulkString(strings.Join(s.Channels(), " "))
		if databases := s.Databases(); databases != nil {
			fields.key("databases").BulkString(databases[0])
		}
	}
	user, fields := account.User(), beginMap(r)
	writeTexts(fields.key("flags"), r.Set, user.Flags())
	writeTexts(fields.key("passwords"), r.Array, user.Hashes())
	describe(fields, user.Selectors()[0])
	fields.key("selectors").Array(len(user.Selectors()) - 1)
	for _, s := range user.Selectors()[1:] {
		selector := beginMap(r)
		describe(selector, s)
		selector.end()
	}
	fields.end()
	return nil
}

func aclDryRun(c *Call) error {
	account, args := c.engine.access.users.Find(string(c.args[2])), c.args[3:]
	if account == nil {
		return fmt.Errorf("ERR User '%s' not found", clip(c.args[2], maxQuoted))
	}
	cmd, err := c.engine.resolve(args)
	if cmd == nil {
		return fmt.Errorf("ERR Command '%s' not found", clip(args[0], maxQuoted))
	} else if err != nil {
		return err
	}
	user := account.User()
	if d := c.judge(user, cmd, args); d.Reason != acl.Allowed {
		c.reply.BulkString(explain(d, user, cmd, args))
		return nil
	}
	return c.replyOK()
}

// optionalInt reads a subcommand's only argument, if it has one.
func (c *Call) optionalInt(otherwise int64) (int64, error) {
	switch len(c.args) {
	case 2:
		return otherwise, nil
	case 3:
		return parseInt(c.args[2])
	}
	return 0, errSubcommandSyntax(c.args)
}

func aclGenPass(c *Call) error {
	const maxBits = 4096
	bits, err := c.optionalInt(256)
	if err != nil {
		return err
	}
	if bits <= 0 || bits > maxBits {
		return fmt.Errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxBits)
	}
	random := make([]byte, (bits+7)/8)
	rand.Read(random)
	c.reply.BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func aclLog(c *Call) error {
	log := &c.engine.access.log
	if len(c.args) == 3 && is(c.args[2], "reset") {
		log.Clear()
		return c.replyOK()
	}
	count, err := c.optionalInt(10)
	if err != nil {
		return err
	}
	entries := log.Latest(int(max(count, 0)))
	c.reply.Array(len(entries))
	for _, entry := range entries {
		fields := beginMap(c.reply)
		fields.key("count").Int(entry.Count)
		fields.key("reason").BulkString(entry.Reason.String())
		fields.key("context").BulkString(entry.Context)
		fields.key("object").BulkString(entry.Object)
		fields.key("username").BulkString(entry.User)
		fields.key("age-seconds").Double(float64(c.tx.Now()-entry.Updated.UnixMilli()) / 1000)
		fields.key("client-info").BulkString(entry.Client)
		fields.key("entry-id").Int(entry.ID)
		fields.key("timestamp-created").Int(entry.Created.UnixMilli())
		fields.key("timestamp-last-updated").Int(entry.Updated.UnixMilli())
		fields.end()
	}
	return nil
}
