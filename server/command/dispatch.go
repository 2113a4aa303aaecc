package command

import (
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/replication"
)

// Execute runs one request and appends its reply to Out, unless it blocks or is
// postponed. It keeps none of args.
func (s *Session) Execute(args [][]byte) {
	cmd, err := s.engine.resolve(args)
	s.lastCommand, s.replyStart = cmd, len(s.Out.Buf)
	if err == nil {
		s.outOfMemory = !s.hasRoom()
		err = s.admit(cmd, args)
	}
	switch {
	case cmd == nil && s.conn != nil && isHTTP(args):
		s.DropHTTP()
	case err != nil:
		s.reject(cmd, err)
	case s.heldBack(cmd, args):
		s.postpone(args)
		return
	case s.multi != nil && !cmd.is(Unqueued):
		s.enqueue(cmd, args)
	default:
		if s.tracker != nil { // What eviction has just invalidated comes first.
			s.insertPushes(s.replyStart)
		}
		s.transact(cmd, args)
		if s.releaseSlot(); s.Blocked() != nil || s.Postponed() != nil {
			return
		}
		s.tx.ServeWaiters()
	}
	s.endRequest()
}

// Resume follows the End of a wait, before which Out must have been emptied.
func (s *Session) Resume() {
	s.replyStart = 0
	s.endRequest()
}

// endRequest follows each request, once it has its reply.
func (s *Session) endRequest() {
	s.requests++
	if s.replies != repliesOn {
		s.silenceReply()
	}
	if s.tracker != nil {
		s.endException()
	}
}

// admit returns the reason why a client may not run cmd now, or nil. A blocked
// command passes it again before each later run, so it must neither wait nor lock keys.
func (s *Session) admit(cmd *Command, args [][]byte) error {
	if s.restricted() {
		if err := s.authorize(cmd, args); err != nil {
			return err
		}
	}
	if s.conn != nil && s.engine.Loading() && !cmd.runsWhileLoading() {
		return errStillLoading
	}
	if s.listensOnly() && !cmd.is(WhileSubscribed) {
		return errSubscribed(cmd)
	}
	flags := cmd.Flags
	if cmd.is(Extends) && (s.outOfMemory || s.engine.refuseWrite() != nil) { // Only then is a script worth looking up.
		flags = s.engine.requestFlags(cmd, args)
	}
	if s.multi != nil {
		if cmd.is(NoMulti) {
			return errors.New("ERR Command not allowed inside a transaction")
		}
		if cmd.Name == "exec" {
			flags |= s.multi.flags
		} else if !cmd.is(Unqueued) {
			flags |= DenyOOM // The queue itself takes memory.
		}
	}
	if s.outOfMemory && flags&DenyOOM != 0 {
		return errOutOfMemory
	}
	return s.engine.refuseAccess(flags)
}

// reject answers a request that will not run. cmd is nil if it is unknown.
func (s *Session) reject(cmd *Command, err error) {
	s.tally.clock = 0
	s.countRejection(cmd, err)
	if cmd != nil && cmd.Name == "exec" {
		s.abortExec(err)
		return
	}
	if s.multi != nil {
		s.multi.refused = true
	}
	s.Out.Error(err.Error())
}

// transact runs a command as a transaction of its own, again and again if it
// turns out to need more locks.
func (s *Session) transact(cmd *Command, args [][]byte) {
	start, selected := len(s.Out.Buf), s.selected
	s.want(cmd, args)
	for {
		if err := s.tx.Lock(); err != nil {
			if w := s.Blocked(); w != nil { // It keeps its place.
				w.parked, w.busy = true, true
			} else {
				s.reject(cmd, err)
			}
			return
		}
		if s.heldBack(cmd, args) { // The pause began while this waited for its locks.
			s.tx.Commit()
			s.postpone(args)
			return
		}
		if s.demotedUnder(cmd) {
			s.tx.Commit()
			s.reject(cmd, replication.ErrReadOnly)
			return
		}
		s.heldMessages = 0
		if !s.attempt(cmd, args, start) {
			if s.tracker != nil {
				s.commitTracking()
			}
			if s.trace != nil {
				s.commitTrace()
			}
			s.tx.Commit()
			return
		}
		s.tx.Restart()
		s.Out.Truncate(start)
		s.selected, s.trace = selected, nil
		s.reserveIDs()
		if s.longRun.refused {
			s.awaitSlot()
		} else {
			s.engine.stats.restarts.Add(1)
		}
	}
}

// want names the locks that a command starts with.
func (s *Session) want(cmd *Command, args [][]byte) {
	switch {
	case cmd.is(LocksAll):
		s.tx.WantAll()
	case cmd.soleKey > 0:
		s.tx.Want(args[cmd.soleKey])
	case s.multi != nil && cmd.Name == "exec":
		s.wantQueued()
	default:
		for _, i := range s.keyIndexes(cmd, args) {
			s.tx.Want(args[i])
		}
	}
}

// extend locks the keys of a command that a script has called. If a pause has
// begun while the script held no lock, it restarts the script, to wait its turn.
func (s *Session) extend(cmd *Command, args [][]byte) error {
	err := s.lockMore(cmd, args)
	if err == nil && (s.heldBack(cmd, args) || s.demotedUnder(cmd)) && cmd.is(Write) {
		return keyspace.ErrRestart
	}
	return err
}

func (s *Session) lockMore(cmd *Command, args [][]byte) error {
	if cmd.is(LocksAll | Walks) {
		return s.tx.ExtendAll()
	}
	if cmd.soleKey > 0 {
		return s.tx.Extend(args[cmd.soleKey])
	}
	for _, i := range s.keyIndexes(cmd, args) {
		if err := s.tx.Extend(args[i]); err != nil {
			return err
		}
	}
	return nil
}

// attempt runs a command under its locks, and reports whether it must restart.
func (s *Session) attempt(cmd *Command, args [][]byte, start int) (restart bool) {
	defer func() {
		if fault := recover(); fault != nil {
			s.recoverFrom(fault)
			s.Out.Truncate(start)
			s.Out.Error("ERR internal error: see the server's log")
		}
	}()
	if cmd.Flags&(LocksAll|Write) == LocksAll|Write { // Its keys could not be journaled one by one after a panic.
		s.tx.Savepoint()
	}
	return s.invoke(cmd, args, &s.Out) != nil
}

// invoke calls a handler whose keys are locked, and journals what it did. It
// returns only errors that end the enclosing script or transaction as well.
func (s *Session) invoke(cmd *Command, args [][]byte, reply resp.Reply) error {
	if s.depth == len(s.calls) {
		s.calls = append(s.calls, &Call{Session: s})
	}
	if s.engine.renames != nil {
		args = cmd.withOwnName(args)
	}
	c := s.calls[s.depth]
	c.cmd, c.args, c.reply, c.db = cmd, args, reply, s.tx.DB(s.selected)
	c.nested, c.recorded, c.failed = s.depth > 0, false, false

	if s.engine.monitors.any.Load() {
		c.traceCall()
	}
	if cmd.Keys == nil && !cmd.is(Fast) { // It may read or reset the counters.
		s.publishCounts()
	}
	writes, started := s.tx.Writes(), s.startTiming()
	s.depth++
	s.tx.Reading = cmd.is(ReadOnly)
	err := cmd.Run(c)
	s.tx.Reading = false
	s.depth--
	c.args = nil
	if s.tracker != nil {
		s.trackReads(cmd, args)
	}
	if err != nil {
		if errors.Is(err, keyspace.ErrRestart) || s.script != nil && s.script.interrupted(err) {
			return err
		}
		reply.Error(err.Error())
	}
	if !c.recorded && s.tx.Writes() != writes {
		c.record(args...)
	}
	if took := s.countCall(c, started, err); int64(took) >= s.engine.slowlog.notable.Load() {
		s.noteSlow(cmd, args, took)
	}
	if s.depth == 0 && !s.tx.Batching {
		s.publishCounts()
	}
	return nil
}
