package engine

import (
	"errors"
	"net"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
)

// A Sentinel's client follows no MOVED, and may not retry either. So if a handover has held
// its request, the former leader has the new one answer that, and only then hangs up.

// Forwarded is what is left to run of such a client's requests, with the state of its session.
type Forwarded struct {
	User     string
	DB       int
	Protocol int
	// Queued is MULTI and the commands after it, which have been answered already.
	Queued [][]string
	// Requests is in RESP.
	Requests []byte
}

// forwardAndClose makes args the session's last request. It is left without a reply if
// the session has state that the leader could not take over.
func (s *Session) forwardAndClose(args [][]byte) {
	s.CloseAfterReply()
	if s.watcher.Len() > 0 || s.tracker != nil || s.subscriber.Active() || s.replies != RepliesOn || s.multi != nil && s.multi.refused {
		return
	}
	f := &Forwarded{User: s.User().Name(), DB: s.selected, Protocol: s.Out.Protocol(), Requests: resp.AppendCommand(nil, args...)}
	if s.multi != nil {
		f.Queued = [][]string{{"MULTI"}}
		for _, r := range s.multi.queue {
			f.Queued = append(f.Queued, command.AsStrings(r.args))
		}
	}
	s.routing.forwarded = f
}

// Forwards reports whether the connection must call Forward, once its last reply has left.
func (s *Session) Forwards() bool { return s.routing.forwarded != nil }

// Forward writes the leader's replies to conn. unread is what the client has sent after the last request.
func (s *Session) Forward(conn net.Conn, unread []byte) {
	f := s.routing.forwarded
	f.Requests = append(f.Requests, unread...)
	s.Engine.ForwardToLeader(*f, conn)
}

// Adopt makes this session stand for a client of another member.
func (s *Session) Adopt(f Forwarded) error {
	account := s.Engine.Users.Find(f.User)
	if account == nil {
		return errors.New("ERR No such user")
	}
	s.logIn(account)
	s.Select(f.DB)
	s.SetProtocol(f.Protocol == 3)
	s.MarkClusterAware() // It is not forwarded again.
	return nil
}
