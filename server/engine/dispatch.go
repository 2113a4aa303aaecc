package engine

import (
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/slots"
)

// request is a command with its words.
type request struct {
	cmd  *command.Spec
	args [][]byte
}

// Execute runs one request and appends its reply to Out, unless it blocks or is
// postponed. It keeps none of args.
func (s *Session) Execute(args [][]byte) {
	cmd, err := s.Engine.Resolve(args)
	s.lastCommand, s.replyStart = cmd, len(s.Out.Buf)
	if err == nil {
		if _, s.outOfMemory = s.Engine.Memory.OverLimit(); s.outOfMemory {
			s.pendingStats.Interrupt()
			s.outOfMemory = !s.makeRoomFor(cmd)
		}
		err = s.admit(cmd, args)
	}
	switch {
	case err != nil:
	case s.multi != nil && !cmd.Has(command.Unqueued):
		s.pendingStats.Interrupt()
		err = s.enqueue(cmd, args)
	default:
		if s.tracker != nil { // What eviction has just invalidated comes first.
			s.insertPushes(s.replyStart)
		}
		if err = s.transact(request{cmd, args}); s.Blocked() != nil {
			return
		}
	}
	switch {
	case err == nil:
	case errors.Is(err, errPaused):
		s.postpone(args)
		return
	case errors.Is(err, errReconnect):
		s.forwardAndClose(args)
	case cmd == nil && s.IsClient() && isHTTP(args):
		s.DropHTTP()
	default:
		s.reject(cmd, err)
	}
	s.endRequest()
}

// Resume ends a request that was blocked. It is called after Wait.End, and Out must have been emptied before that.
func (s *Session) Resume() {
	s.replyStart = 0
	s.endRequest()
}

// endRequest is called once a request has its reply. It applies CLIENT REPLY and ends CLIENT CACHING.
func (s *Session) endRequest() {
	s.requests++
	if s.replies != RepliesOn {
		s.silenceReply()
	}
	if s.tracker != nil {
		s.endCachingOverride()
	}
}

// reject answers a request that will not run. cmd is nil if it is unknown.
func (s *Session) reject(cmd *command.Spec, err error) {
	s.pendingStats.Interrupt()
	s.countRejection(cmd, err)
	if cmd != nil && cmd.Has(command.RunsQueue) {
		_, moved := errors.AsType[MovedError](err)
		if _, refused := errors.AsType[slots.Refusal](err); !moved && !refused {
			s.abortExec(err)
			return
		}
		s.endMulti()
	}
	if s.multi != nil {
		s.multi.refused = true
	}
	s.Out.Error(err.Error())
}

// transact runs requests as one transaction, again and again if that turns out to need
// more locks or must wait for something without them. It returns the reason why they did
// not run. A command's own error is in its reply, unless the session applies a log.
func (s *Session) transact(requests ...request) error {
	start, selected := len(s.Out.Buf), s.selected
	s.wantEach(requests)
	for {
		if err := s.tx.Lock(); err != nil {
			if s.postponeExpiry(err) {
				s.wantEach(requests)
				continue
			}
			s.endTriggers()
			s.releaseSlot()
			return err
		}
		err := s.attempt(requests, start)
		if err == nil || !errors.Is(err, keyspace.ErrRestart) {
			s.finish(err)
			return err
		}
		s.tx.Restart()
		s.Out.Truncate(start)
		s.selected, s.trace = selected, nil
		if !errors.Is(s.triggers.postponed, keyspace.ErrBusy) {
			s.triggers.postponed = nil
		}
		s.reserveIDs()
		if s.longRun.refused {
			s.awaitSlot()
		} else {
			s.Engine.Stats.ScriptRestarts.Add(1)
		}
	}
}

// finish commits a transaction, or aborts one that has failed.
func (s *Session) finish(failure error) {
	if s.tx.HasTriggers() {
		s.endTriggers()
	}
	s.releaseSlot()
	if !s.batching {
		s.publishCounts()
	}
	if failure != nil {
		s.trace = nil
		s.tx.Abort()
		return
	}
	if s.tracker != nil {
		s.commitTracking()
	}
	if s.trace != nil {
		s.commitTrace()
	}
	s.tx.Commit()
}

// keyIndexes returns where the keys are in args. The result holds until the next call.
func (s *Session) keyIndexes(cmd *command.Spec, args [][]byte) []int {
	s.indexes = cmd.AppendKeyIndexes(s.indexes[:0], args)
	return s.indexes
}

func (s *Session) wantEach(requests []request) {
	for _, r := range requests {
		s.want(r.cmd, r.args)
	}
}

// want names the locks that a command starts with, for the next Tx.Lock.
func (s *Session) want(cmd *command.Spec, args [][]byte) {
	switch {
	case cmd.Has(command.LocksAll):
		s.tx.WantAll()
	case cmd.SoleKey > 0:
		s.tx.Want(args[cmd.SoleKey])
	case s.multi != nil && cmd.Has(command.RunsQueue):
		s.wantQueued()
	default:
		for _, i := range s.keyIndexes(cmd, args) {
			s.tx.Want(args[i])
		}
	}
}

// extend locks the keys of a command that a script has called. If a pause or a
// demotion has come while the script held no lock, it restarts the script, to be admitted anew.
func (s *Session) extend(cmd *command.Spec, args [][]byte) error {
	err := s.lockMore(cmd, args)
	if err == nil && cmd.Has(command.Write) && s.readmit(cmd, args) != nil {
		return keyspace.ErrRestart
	}
	return err
}

func (s *Session) lockMore(cmd *command.Spec, args [][]byte) error {
	if cmd.Has(command.LocksAll | command.ScansKeyspace) {
		return s.tx.ExtendAll()
	}
	if cmd.SoleKey > 0 {
		return s.tx.Extend(args[cmd.SoleKey])
	}
	for _, i := range s.keyIndexes(cmd, args) {
		if err := s.tx.Extend(args[i]); err != nil {
			return err
		}
	}
	return nil
}

// attempt runs requests under their locks, if they are still admitted.
func (s *Session) attempt(requests []request, start int) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			s.Out.Truncate(start)
			err = s.recoverFrom(fault)
		}
	}()
	if s.heldMessages = 0; s.applier != nil {
		return s.applier.run(requests)
	}
	r := requests[0]
	if err := s.readmit(r.cmd, r.args); err != nil {
		return err
	}
	s.tx.LoadTriggers()
	if s.triggers.ran = false; len(s.triggers.due) > 0 || s.triggers.drain {
		if err := s.expireDue(); err != nil {
			return err
		}
	}
	return s.invoke(r.cmd, r.args, &s.Out)
}

// invoke calls a handler whose keys are locked, and journals what it did. It
// returns only errors that end the enclosing script or transaction as well, which in
// a log is any error.
func (s *Session) invoke(cmd *command.Spec, args [][]byte, reply resp.Reply) error {
	if s.Engine.renames != nil {
		args = cmd.WithOwnName(args)
	}
	c := s.nextCall()
	c.Spec, c.Args, c.Reply, c.DB = cmd, args, reply, s.tx.DB(s.selected)
	c.Nested, c.Scripted, c.Recorded, c.failed = s.depth > 0, s.script != nil, false, false
	c.Unrecorded = c.Scripted && s.script.unrecorded

	if s.Engine.monitors.Watched() {
		c.traceCall()
	}
	if cmd.Keys == nil && !cmd.Has(command.Fast) { // It may read or reset the counters.
		s.publishCounts()
		if cmd.Has(command.LocksAll) && cmd.Has(command.Write) && !c.Nested { // After a panic, its keys could not be journaled one by one.
			s.tx.Savepoint()
		}
	}
	writes, started := s.tx.Writes(), s.startTiming()
	s.depth++
	s.tx.SetReadOnly(cmd.Has(command.ReadOnly))
	var err error
	switch {
	case !s.tx.HasTriggers():
		err = cmd.Run(&c.Call)
	case s.isWatched(cmd, args):
		err = c.runWatched()
	default:
		if err = cmd.Run(&c.Call); s.tx.HasDue() {
			err = c.afterDue(err)
		}
	}
	s.tx.SetReadOnly(false)
	s.depth--
	c.Args = nil
	if s.tracker != nil {
		s.trackReads(cmd, args)
	}
	if err != nil {
		if errors.Is(err, keyspace.ErrRestart) || s.script != nil && s.script.interrupted(err) {
			return err
		}
		reply.Error(err.Error())
	}
	if !c.Recorded && s.tx.Writes() != writes {
		c.Record(args...)
	}
	if took := s.countCall(c, started, err); s.Engine.slowlog.Notable(took) {
		s.noteSlow(cmd, args, took)
	}
	if s.applier != nil && s.depth == 0 {
		return c.failure(err)
	}
	return nil
}
