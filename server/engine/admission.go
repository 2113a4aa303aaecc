package engine

import (
	"errors"
	"slices"
	"time"

	"moonbase/scripting"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/pause"
	"moonbase/server/slots"
)

// This file alone decides whether a command may run. A request is asked twice: by admit
// when it arrives, and by readmit once it has its locks, since a pause or a change of role
// may have come between. Each command that a script calls is asked by run.admit. All three
// come down to who is asking (checkClient and access.go) and to what the server can do
// now (checkServer).

var (
	errStillLoading = errors.New("LOADING Redis is loading the dataset in memory")
	errStale        = errors.New("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.")
	// errPaused is no reply. The request waits, and is admitted anew.
	errPaused = errors.New("ERR clients are paused")
)

// admit returns the reason why a request may not run now, or nil. A blocked command
// passes it again before each later run, so it must neither wait nor lock keys.
func (s *Session) admit(cmd *command.Spec, args [][]byte) error {
	if s.IsClient() {
		if err := s.checkClient(cmd, args); err != nil {
			return err
		}
		if s.Engine.Route != nil {
			return s.checkMember(cmd, args)
		}
	}
	return s.checkServer(cmd, args)
}

// readmit is admit under the request's locks. A pause and a change of role begin under
// every lock, so what it lets through commits before them.
func (s *Session) readmit(cmd *command.Spec, args [][]byte) error {
	if e := s.Engine; (e.Pause.Active() || e.Keyspace.IsReplica()) && s.applier == nil {
		if err := s.checkServer(cmd, args); err != nil {
			return err
		}
	}
	if s.routing.table == nil {
		return nil
	}
	return s.recheckSlots(cmd, args)
}

// checkClient applies the client's permissions, and the state of its connection.
func (s *Session) checkClient(cmd *command.Spec, args [][]byte) error {
	if s.restricted() {
		if err := s.authorize(cmd, args); err != nil {
			return err
		}
	}
	switch {
	case s.Engine.Loading() && cmd.Flags&(command.Loading|command.AfterLoad) != command.Loading:
		return errStillLoading
	case s.ListensOnly() && !cmd.Has(command.WhileSubscribed):
		return errSubscribed(cmd)
	case s.multi != nil && cmd.Has(command.NoMulti):
		return errors.New("ERR Command not allowed inside a transaction")
	}
	return nil
}

// checkServer applies maxmemory, the disk, the role and CLIENT PAUSE.
func (s *Session) checkServer(cmd *command.Spec, args [][]byte) error {
	e, flags := s.Engine, cmd.Flags
	if e.Route != nil {
		if err := s.checkSlots(cmd, args); err != nil {
			return err
		}
	}
	if cmd.Has(command.DynamicKeys) && (s.outOfMemory || e.Storage.Refusal() != nil) { // Only then is a script worth looking up.
		flags = e.requestFlags(cmd, args)
	}
	if s.multi != nil {
		if cmd.Has(command.RunsQueue) {
			flags |= s.multi.flags
		} else if !cmd.Has(command.Unqueued) {
			flags |= command.DenyOOM // The queue itself takes memory.
		}
	}
	if s.outOfMemory && flags&command.DenyOOM != 0 {
		return command.ErrOutOfMemory
	}
	if flags&command.Write != 0 {
		if err := e.Storage.Refusal(); err != nil {
			return err
		}
	}
	if flags&command.Stale == 0 && e.WithholdsData() {
		return errStale
	}
	if mode := e.Pause.Mode(); mode == pause.All || mode == pause.Writes && s.mayWrite(cmd, args) {
		return errPaused
	}
	return nil
}

// WithholdsData reports whether only commands with the Stale flag may run.
func (e *Engine) WithholdsData() bool {
	return e.Keyspace.IsReplica() && e.Storage.Stale() && !config.ReplicaServeStaleData.In(e.Config)
}

// admitDeclared returns the reason why a function, or a script with a "#!lua"
// line, may not start. One that may write is refused as a whole, not halfway.
func (c *Call) admitDeclared(flags scripting.Flags) error {
	switch {
	case flags.Has(scripting.NoCluster) && !c.MayCrossSlots():
		return slots.ErrNoCluster
	case flags.Has(scripting.NoWrites):
		return nil
	case c.Spec.Has(command.ReadOnly):
		return errors.New("ERR Can not execute a script with write flag using *_ro command.")
	}
	return c.refuseScriptWrite(!flags.Has(scripting.AllowOOM))
}

// admit finds the command, and the reason why this run may not call it.
func (r *run) admit(args [][]byte) (*command.Spec, error) {
	cmd, err := r.resolve(args)
	switch {
	case err != nil:
		return cmd, err
	case cmd.Has(command.NoScript):
		return cmd, errors.New("ERR This Redis command is not allowed from script")
	case r.call.restricted():
		if err := r.call.authorizeScripted(cmd, args); err != nil {
			return cmd, err
		}
	}
	switch {
	case cmd.Has(command.Write|command.MayReplicate) && r.flags.Has(scripting.NoWrites):
		return cmd, errors.New("ERR Write commands are not allowed from read-only scripts.")
	case !cmd.Has(command.Stale) && r.call.Engine.WithholdsData():
		return cmd, errors.New("ERR Can not execute the command on a stale replica")
	case r.wrote || !cmd.Has(command.Write): // A script that has begun to write may finish.
		return cmd, nil
	}
	return cmd, r.call.refuseScriptWrite(cmd.Has(command.DenyOOM) && !r.flags.Has(scripting.AllowOOM))
}

// refuseScriptWrite returns the reason why a script may not begin to write, or
// nil. grows says that maxmemory applies.
func (s *Session) refuseScriptWrite(grows bool) error {
	if s.tx.Replaying() {
		return nil
	}
	if err := s.Engine.Storage.Refusal(); err != nil {
		return err
	}
	if grows && s.outOfMemory {
		return command.ErrOutOfMemory
	}
	return nil
}

// mayWrite reports whether a request could change data or publish.
func (s *Session) mayWrite(cmd *command.Spec, args [][]byte) bool {
	if cmd.Has(command.RunsQueue) {
		return s.multi != nil && slices.ContainsFunc(s.multi.queue, func(r request) bool { return s.mayWrite(r.cmd, r.args) })
	}
	return s.Engine.requestFlags(cmd, args)&(command.Write|command.MayReplicate) != 0
}

// DropHTTP ends, without a reply, a connection that speaks HTTP. A web page can
// make a browser send such a request, with commands in its body.
func (s *Session) DropHTTP() {
	s.closing = true
	e := s.Engine
	if minute := e.Clock.Now().Truncate(time.Minute).Unix(); e.lastHTTPWarning.Swap(minute) != minute {
		remote, _ := s.Conn.Addresses()
		e.Log.Warn("dropped an HTTP request to the data port: a misdirected client, or a cross-protocol attack", "client", remote)
	}
}

// isHTTP reports whether an unknown command is a line of an HTTP request.
func isHTTP(args [][]byte) bool {
	return command.IsWord(args[0], "post") || command.IsWord(args[0], "host:")
}
