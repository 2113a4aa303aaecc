package engine

import (
	"bytes"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/tracking"
)

// No cache goes stale, because of three rules:
//
//   - A read enters the table at its commit, under the key's lock, so every later
//     change finds it there.
//   - A change sends its invalidations at its commit too, so they are queued
//     before the writer has its reply.
//   - A connection holds pushes back from before it reads a key until the reply
//     is queued, so no invalidation overtakes the value that it is about.

// tracker is a session's state while CLIENT TRACKING is on.
type tracker struct {
	session *Session
	client  *tracking.Client
	tracking.Mode
	// cachingOverride is CLIENT CACHING: the next command does the opposite of the mode.
	cachingOverride bool
	// scripted has the commit action of each key that this transaction's scripts have read.
	scripted []func()

	redirect       atomic.Pointer[Session]
	brokenRedirect atomic.Bool
}

// redirectID is 0 if the tracker has no redirection, and -1 if there is no tracker.
func (t *tracker) redirectID() int64 {
	if t == nil {
		return -1
	}
	if target := t.redirect.Load(); target != nil {
		return target.ID
	}
	return 0
}

// StopTracking turns CLIENT TRACKING off.
func (s *Session) StopTracking() {
	if s.tracker != nil {
		s.Engine.Tracking.Close(s.tracker.client)
		s.tracker = nil
		s.Engine.updateObservers()
	}
}

// trackReads notes the keys of a command that has only read. A script counts by
// the commands that it calls.
func (s *Session) trackReads(cmd *command.Spec, args [][]byte) {
	t, e := s.tracker, s.Engine
	if !cmd.Has(command.ReadOnly) || cmd.Group == "scripting" || t.Broadcast || t.OptIn != t.cachingOverride && (t.OptIn || t.OptOut) {
		return
	}
	for _, i := range s.keyIndexes(cmd, args) {
		key := bytes.Clone(args[i])
		track := func() {
			e.Tracking.Read(t.client, key)
			e.Tracking.Trim(config.TrackingTableMaxKeys.In(e.Config))
		}
		s.tx.OnCommit(track)
		if s.script != nil {
			t.scripted = append(t.scripted, track)
		}
	}
}

// scriptedReads counts the reads that this transaction's scripts have made.
func (t *tracker) scriptedReads() int {
	if t == nil {
		return 0
	}
	return len(t.scripted)
}

// trackAgain tracks the scripted reads from first on once more, after the rollback of a run
// has dropped them. Its reply may still depend on them.
func (s *Session) trackAgain(first int) {
	if s.tracker != nil {
		for _, track := range s.tracker.scripted[first:] {
			s.tx.OnCommit(track)
		}
	}
}

// commitTracking is called before a commit. If a blocked command has just been served, it keeps
// invalidations behind the reply, which has yet to reach the connection's goroutine.
func (s *Session) commitTracking() {
	s.tracker.scripted = nil
	if w := s.Blocked(); w != nil && !w.parked {
		s.Conn.HoldPushes()
	}
}

// invalidate passes a committed change on to those who track its key.
func (e *Engine) invalidate(tx *keyspace.Tx, change keyspace.Change) {
	s, _ := tx.Owner().(*Session)
	if s == nil {
		var batch tracking.Batch
		e.addInvalidation(&batch, change, nil, tx.Seen())
		batch.Send(tx.Seen())
		return
	}

	var author *tracking.Client
	if s.tracker != nil && !s.triggers.ran && change.Event != "expired" && change.Event != "hexpired" && change.Event != "evicted" {
		author = s.tracker.client
	}
	batch := &s.broadcasts
	wasEmpty := batch.Empty()
	if e.addInvalidation(batch, change, author, tx.Seen()); wasEmpty && !batch.Empty() {
		tx.OnCommit(func() { batch.Send(tx.Seen()) }) // It follows the rest of this commit.
	}
}

func (e *Engine) addInvalidation(batch *tracking.Batch, change keyspace.Change, author *tracking.Client, offset int64) {
	if change.Key == nil {
		e.Tracking.Flushed(batch)
	} else {
		e.Tracking.Changed(change.Key, author, offset, batch)
	}
}

// send implements tracking.Notify.
func (t *tracker) send(keys [][]byte, offset int64) {
	target := t.redirect.Load()
	switch {
	case target == nil:
		t.session.pushInvalidation(keys, offset, false)
	case !target.ended.Load():
		target.pushInvalidation(keys, offset, true)
	default:
		t.brokenRedirect.Store(true)
		t.session.pushBrokenRedirect(target.ID)
	}
}

// pushInvalidation sends nothing in RESP2, except to a subscriber that another
// connection has redirected to.
func (s *Session) pushInvalidation(keys [][]byte, offset int64, redirected bool) {
	s.shared.Lock()
	defer s.shared.Unlock()
	w := resp.Writer{Buf: make([]byte, 0, 128), RESP3: s.shared.resp3}
	switch {
	case w.RESP3:
		w.Push(2)
		w.BulkString("invalidate")
	case redirected && s.subscriber.Active():
		w.Push(3)
		w.BulkString("message")
		w.BulkString("__redis__:invalidate")
	default:
		return
	}
	if keys == nil {
		w.Null()
	} else {
		w.Buf = resp.AppendCommand(w.Buf, keys...)
	}
	s.Conn.Push(w.Buf, offset)
}

func (s *Session) pushBrokenRedirect(id int64) {
	s.shared.Lock()
	defer s.shared.Unlock()
	if s.shared.resp3 {
		w := resp.Writer{RESP3: true}
		w.Push(2)
		w.BulkString("tracking-redir-broken")
		w.Int(id)
		s.Conn.Push(w.Buf, 0)
	}
}
