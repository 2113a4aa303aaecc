package engine

import (
	"time"

	"moonbase/server/command"
)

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
