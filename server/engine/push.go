package engine

import (
	"slices"

	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// Deliver implements pubsub.Receiver.
func (s *Session) Deliver(message *pubsub.Message, offset int64) {
	s.shared.Lock()
	defer s.shared.Unlock()
	s.Conn.Push(message.Bytes(s.shared.resp3), offset)
}

// SetProtocol changes the protocol, so that every push in the old one comes
// before the present reply, and every push in the new one after it.
func (s *Session) SetProtocol(resp3 bool) {
	s.shared.Lock()
	defer s.shared.Unlock()
	s.insertPushes(s.replyStart)
	s.Out.RESP3, s.shared.resp3 = resp3, resp3
}

// insertPushes puts the pushes that are waiting at a place in Out, no later than
// the start of the present reply.
func (s *Session) insertPushes(at int) {
	if !s.IsClient() {
		return
	}
	end := len(s.Out.Buf)
	s.Conn.CollectPushes()
	pushes := slices.Clone(s.Out.Buf[end:])
	s.Out.Buf = s.Out.Buf[:end]
	s.Out.Insert(at, pushes)
	s.replyStart += len(pushes)
}

// Class says which output limit applies to the client. Any goroutine may call it.
func (s *Session) Class() config.ClientClass {
	if s.isReplica.Load() {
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
	return *config.ClientOutputBufferLimit.In(s.Engine.Config)[s.Class()]
}
