package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"moonbase/server/acl"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// maxLoggedName is how much of a key, channel or user's name ACL LOG keeps.
const maxLoggedName = 1 << 10

// aclRequest describes a request that fits cmd's arity. It holds until the next call.
func (s *Session) aclRequest(cmd *command.Spec, args [][]byte) acl.Request {
	return s.aclBuffers.Request(cmd, args, s.selected)
}

// CheckACL returns the reason why a user may not make a request.
func (s *Session) CheckACL(user *acl.User, cmd *command.Spec, args [][]byte) acl.Denial {
	if user.Unrestricted() || cmd.Has(command.NoAuth) {
		return acl.Denial{}
	}
	r := s.aclRequest(cmd, args)
	return user.Check(&r)
}

// restricted reports whether any request could be refused. It is all that ACL
// costs a user who may do everything.
func (s *Session) restricted() bool { return !s.authenticated.Load() || !s.User().Unrestricted() }

// check is CheckACL for the session's own request. It logs a refusal.
func (s *Session) check(cmd *command.Spec, args [][]byte) acl.Denial {
	user := s.User()
	d := s.CheckACL(user, cmd, args)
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

// authorize returns the reason why the client may not make a request.
func (s *Session) authorize(cmd *command.Spec, args [][]byte) error {
	if s.NeedsAuth() && !cmd.Has(command.NoAuth) {
		return errNoAuth
	}
	if d := s.check(cmd, args); d.Reason != acl.Allowed {
		return errors.New("NOPERM " + command.ExplainDenial(d, s.User(), cmd, nil))
	}
	return nil
}

// authorizeQueued checks a command of MULTI again, just before EXEC runs it.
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
	if r == nil || r.call.Spec.Module == nil {
		return acl.Grant{}
	}
	c := r.call
	if c.job.Job != nil {
		return acl.Authority
	}
	if user := c.User(); !r.grant.IsFor(user) {
		outer := r.parent.moduleGrant()
		request := c.aclRequest(c.Spec, c.Args)
		r.grant = user.Grant(&request, outer)
	}
	return r.grant
}

// authorizeScripted returns the reason why the running script may not call cmd.
func (s *Session) authorizeScripted(cmd *command.Spec, args [][]byte) error {
	if s.script.call.Spec.Module != nil {
		grant := s.script.moduleGrant()
		if grant.HasAuthority() {
			return nil
		}
		if r := s.aclRequest(cmd, args); grant.Allows(&r) {
			return nil
		}
	}
	if d := s.check(cmd, args); d.Reason != acl.Allowed {
		return errors.New("ERR ACL failure in script: " + command.ExplainDenial(d, s.User(), cmd, nil))
	}
	return nil
}

// permits answers redis.acl_check_cmd. In a module, too, it speaks of the caller.
func (s *Session) permits(cmd *command.Spec, args [][]byte) bool {
	return s.CheckACL(s.User(), cmd, args).Reason == acl.Allowed
}

// MayReadAnyKey implements command.Host.
func (c *Call) MayReadAnyKey() bool {
	user := c.User()
	if user.Unrestricted() {
		return true
	}
	grant := c.script.moduleGrant()
	r := c.aclRequest(c.Spec, c.Args)
	r.ReadsAnyKey = true
	return grant.Allows(&r) || user.Check(&r).Reason == acl.Allowed
}

// logRefusal adds to ACL LOG, once however often the transaction restarts.
func (s *Session) logRefusal(reason acl.Reason, object, user []byte) {
	refusal := acl.Refusal{Reason: reason, Context: "toplevel", Object: string(command.Clip(object, maxLoggedName)), User: string(command.Clip(user, maxLoggedName))}
	switch {
	case s.script != nil:
		if refusal.Context = "lua"; s.script.Logged(fmt.Sprint(refusal)) {
			return
		}
	case s.multi != nil:
		refusal.Context = "multi"
	}

	e := s.Engine
	var client strings.Builder
	now := e.Clock.Now()
	if s.IsClient() {
		if s.Blocked() == nil { // Otherwise this is not the connection's goroutine.
			s.PublishInfo()
		}
		s.Describe(&client, now)
	}
	add := func() {
		e.ACLLog.Add(refusal, strings.TrimSuffix(client.String(), "\n"), now, int(config.ACLLogMaxLen.In(e.Config)))
	}
	if s.script == nil && s.depth > 0 {
		s.tx.OnCommit(add)
	} else {
		add()
	}
}

// LostAccess reports whether the session's user is gone, or may no longer listen
// to one of its subscriptions. Any goroutine may call it.
func (s *Session) LostAccess() bool {
	if s.account.Load().Deleted() {
		return true
	}
	user := s.User()
	if user.Unrestricted() {
		return false
	}
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	return slices.ContainsFunc([]pubsub.Kind{pubsub.Channel, pubsub.Pattern, pubsub.Shard}, func(kind pubsub.Kind) bool {
		return slices.ContainsFunc(s.subscriber.Names(kind), func(name []byte) bool { return !user.MayListen(name, kind == pubsub.Pattern) })
	})
}
