package command

import (
	"slices"

	"moonbase/server/config"
	"moonbase/server/pubsub"
)

func init() {
	registerInfo("Stats", func(e *Engine, r *report) {
		r.field("client_output_buffer_limit_disconnections", e.outputOverflows.Load())
	})
	registerStatReset(func(e *Engine) { e.outputOverflows.Store(0) })
}

// Deliver implements pubsub.Receiver.
func (s *Session) Deliver(message *pubsub.Message, offset int64) {
	s.shared.Lock()
	defer s.shared.Unlock()
	s.conn.Push(message.Bytes(s.shared.resp3), offset)
}

// setProtocol changes the protocol, so that every push in the old one comes
// before the present reply, and every push in the new one after it.
func (s *Session) setProtocol(resp3 bool) {
	s.shared.Lock()
	defer s.shared.Unlock()
	s.insertPushes(s.replyStart)
	s.Out.RESP3, s.shared.resp3 = resp3, resp3
}

// insertPushes puts the pushes that are waiting at a place in Out, no later than
// the start of the present reply.
func (s *Session) insertPushes(at int) {
	if s.conn == nil {
		return
	}
	end := len(s.Out.Buf)
	s.conn.CollectPushes()
	pushes := slices.Clone(s.Out.Buf[end:])
	s.Out.Buf = s.Out.Buf[:end]
	s.Out.Insert(at, pushes)
	s.replyStart += len(pushes)
}

// class may be called by any goroutine.
func (s *Session) class() config.ClientClass {
	if s.peer.isReplica.Load() {
		return config.ReplicaClient
	}
	if s.subscriber.Active() {
		return config.PubSubClient
	}
	return config.NormalClient
}

// OutputLimit is how much may wait for the client now. Any goroutine may call it.
func (s *Session) OutputLimit() config.OutputLimit {
	if s.NeedsAuth() {
		return unauthenticatedOutput
	}
	return *config.ClientOutputBufferLimit.In(s.engine.config)[s.class()]
}

// CountOverflow counts a client that was closed for passing its OutputLimit.
func (e *Engine) CountOverflow() { e.outputOverflows.Add(1) }
