package command

import "time"

// DropHTTP ends, without a reply, a connection that speaks HTTP. A web page can
// make a browser send such a request, with commands in its body.
func (s *Session) DropHTTP() {
	s.closing = true
	e := s.engine
	if minute := e.clock.Now().Truncate(time.Minute).Unix(); e.lastHTTPWarning.Swap(minute) != minute {
		remote, _ := s.conn.Addresses()
		e.log.Warn("dropped an HTTP request to the data port: a misdirected client, or a cross-protocol attack", "client", remote)
	}
}

// isHTTP reports whether an unknown command is a line of an HTTP request.
func isHTTP(args [][]byte) bool { return is(args[0], "post") || is(args[0], "host:") }
