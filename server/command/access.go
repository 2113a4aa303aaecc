package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"moonbase/server/acl"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// maxLoggedName is how much of a key, channel or user's name ACL LOG keeps.
const maxLoggedName = 1 << 10

// classify notes what ACL rules can tell of a row and its subcommands.
func (cmd *Command) classify() {
	cmd.class = acl.Command{Name: cmd.Name, Categories: acl.CategoriesNamed(cmd.categories()...)}
	for _, sub := range cmd.Subcommands {
		sub.classify()
		sub.class.Parent = cmd.Name
	}
}

// needs is the permission that such a use of a key takes.
func (flags KeyFlags) needs() (needs acl.Access) {
	if flags&Access != 0 {
		needs |= acl.Read
	}
	if flags&(Update|Insert|Delete) != 0 {
		needs |= acl.Write
	}
	return needs
}

// aclRequest describes a request that fits cmd's arity. It holds until the next call.
func (s *Session) aclRequest(cmd *Command, args [][]byte) acl.Request {
	s.aclKeys = s.aclKeys[:0]
	for i := range cmd.Keys {
		spec := &cmd.Keys[i]
		needs := spec.flagsFor(args).needs()
		s.indexes = spec.appendIndexes(s.indexes[:0], args)
		for _, index := range s.indexes {
			s.aclKeys = append(s.aclKeys, acl.Key{Index: index, Needs: needs})
		}
	}
	r := acl.Request{Command: &cmd.class, Args: args, Keys: s.aclKeys, Databases: s.databasesUsed(cmd, args)}
	switch cmd.Name {
	case "publish", "spublish":
		r.Channels = 1
	case "subscribe", "ssubscribe", "psubscribe":
		r.Channels, r.Patterns = len(args)-1, cmd.Name == "psubscribe"
	}
	return r
}

// dataCategories have the commands that use the selected database even without naming a key.
var dataCategories = acl.CategoriesNamed("keyspace", "read", "write")

// databasesUsed lists the databases that a request uses or selects. The list holds until the next call.
func (s *Session) databasesUsed(cmd *Command, args [][]byte) []int {
	used := s.aclDatabases[:0]
	add := func(arg []byte) {
		if db, err := parseInt(arg); err == nil { // Otherwise the command itself refuses it.
			used = append(used, int(db))
		}
	}
	if cmd.Name != "swapdb" && (cmd.Keys != nil || cmd.class.Categories&dataCategories != 0) {
		used = append(used, s.selected)
	}
	switch cmd.Name {
	case "flushall":
		used = append(used, acl.EveryDatabase)
	case "select":
		add(args[1])
	case "move":
		add(args[2])
	case "swapdb":
		add(args[1])
		add(args[2])
	case "copy":
		for i := 4; i < len(args); i++ {
			if is(args[i-1], "db") {
				add(args[i])
			}
		}
	}
	s.aclDatabases = used
	return used
}

// judge returns the reason why a user may not make a request.
func (s *Session) judge(user *acl.User, cmd *Command, args [][]byte) acl.Denial {
	if user.Unrestricted() || cmd.is(NoAuth) {
		return acl.Denial{}
	}
	r := s.aclRequest(cmd, args)
	return user.Check(&r)
}

// restricted reports whether any request could be refused. It is all that ACL
// costs a user who may do everything.
func (s *Session) restricted() bool { return !s.authenticated.Load() || !s.user().Unrestricted() }

// check is judge for the session's own request. It logs a refusal.
func (s *Session) check(cmd *Command, args [][]byte) acl.Denial {
	user := s.user()
	d := s.judge(user, cmd, args)
	switch d.Reason {
	case acl.Allowed:
		return d
	case acl.DeniedCommand, acl.DeniedDatabase:
		s.logRefusal(d.Reason, []byte(cmd.Name), []byte(user.Name()))
	default:
		s.logRefusal(d.Reason, args[d.Index], []byte(user.Name()))
	}
	if s.account.Load().Deleted() { // It logged in just as the user's other clients were closed.
		s.closing = true
	}
	return d
}

// explain words a denial. Only with args does it name the key or channel.
func explain(d acl.Denial, user *acl.User, cmd *Command, args [][]byte) string {
	switch {
	case d.Reason == acl.DeniedCommand:
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", user.Name(), cmd.Name)
	case args == nil, d.Reason == acl.DeniedDatabase:
		return "No permissions to access a " + d.Reason.String()
	}
	return fmt.Sprintf("User %s has no permissions to access the '%s' %s", user.Name(), args[d.Index], d.Reason)
}

// authorize returns the reason why the client may not make a request.
func (s *Session) authorize(cmd *Command, args [][]byte) error {
	if s.NeedsAuth() && !cmd.is(NoAuth) {
		return errNoAuth
	}
	if d := s.check(cmd, args); d.Reason != acl.Allowed {
		return errors.New("NOPERM " + explain(d, s.user(), cmd, nil))
	}
	return nil
}

// authorizeQueued checks a command of MULTI again, when its turn comes.
func (s *Session) authorizeQueued(r request) error {
	d := s.check(r.cmd, r.args)
	if d.Reason == acl.Allowed {
		return nil
	}
	return errors.New("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: no permission to " + map[acl.Reason]string{
		acl.DeniedCommand:  "execute the command or subcommand",
		acl.DeniedDatabase: "access the database",
		acl.DeniedKey:      "touch the specified keys",
		acl.DeniedChannel:  "access one of the channels used as arguments",
	}[d.Reason])
}

// moduleGrant returns what a run may call beyond what its user may. For a script,
// or with no run, that is nothing.
func (r *run) moduleGrant() acl.Grant {
	if r == nil || r.call.cmd.module == nil {
		return acl.Grant{}
	}
	c := r.call
	if user := c.user(); !r.grant.IsFor(user) {
		outer := r.parent.moduleGrant()
		request := c.aclRequest(c.cmd, c.args)
		r.grant = user.Grant(&request, outer)
	}
	return r.grant
}

// authorizeScripted returns the reason why the running script may not call cmd.
func (s *Session) authorizeScripted(cmd *Command, args [][]byte) error {
	if s.script.call.cmd.module != nil {
		grant := s.script.moduleGrant()
		if grant.HasAuthority() {
			return nil
		}
		if r := s.aclRequest(cmd, args); grant.Allows(&r) {
			return nil
		}
	}
	if d := s.check(cmd, args); d.Reason != acl.Allowed {
		return errors.New("ERR ACL failure in script: " + explain(d, s.user(), cmd, nil))
	}
	return nil
}

// permits answers redis.acl_check_cmd. In a module, too, it speaks of the caller.
func (s *Session) permits(cmd *Command, args [][]byte) bool {
	return s.judge(s.user(), cmd, args).Reason == acl.Allowed
}

// authorizeSortPattern refuses BY or GET to a user who may not read every key.
func (c *Call) authorizeSortPattern(option string) error {
	user := c.user()
	if user.Unrestricted() {
		return nil
	}
	grant := c.script.moduleGrant()
	r := c.aclRequest(c.cmd, c.args)
	if r.ReadsAnyKey = true; !grant.Allows(&r) && user.Check(&r).Reason != acl.Allowed {
		return fmt.Errorf("ERR %s option of SORT denied due to insufficient ACL permissions.", option)
	}
	return nil
}

// logRefusal adds to ACL LOG, once however often the transaction restarts.
func (s *Session) logRefusal(reason acl.Reason, object, user []byte) {
	refusal := acl.Refusal{Reason: reason, Context: "toplevel", Object: string(clip(object, maxLoggedName)), User: string(clip(user, maxLoggedName))}
	switch {
	case s.script != nil:
		if refusal.Context = "lua"; s.script.Logged(fmt.Sprint(refusal)) {
			return
		}
	case s.multi != nil:
		refusal.Context = "multi"
	}

	e := s.engine
	var client strings.Builder
	now := e.clock.Now()
	if s.conn != nil {
		if s.Blocked() == nil { // Otherwise this is not the connection's goroutine.
			s.Show()
		}
		s.describe(&client, now)
	}
	add := func() {
		e.access.log.Add(refusal, strings.TrimSuffix(client.String(), "\n"), now, int(config.ACLLogMaxLen.In(e.config)))
	}
	if s.script == nil && s.depth > 0 {
		s.tx.OnCommit(add)
	} else {
		add()
	}
}

// lostAccess reports whether the session's user is gone, or may no longer listen
// to one of its subscriptions. Any goroutine may call it.
func (s *Session) lostAccess() bool {
	if s.account.Load().Deleted() {
		return true
	}
	user := s.user()
	if user.Unrestricted() {
		return false
	}
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	return slices.ContainsFunc([]pubsub.Kind{pubsub.Channel, pubsub.Pattern, pubsub.Shard}, func(kind pubsub.Kind) bool {
		return slices.ContainsFunc(s.subscriber.Names(kind), func(name []byte) bool { return !user.MayListen(name, kind == pubsub.Pattern) })
	})
}
