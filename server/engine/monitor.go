package engine

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"moonbase/server/command"
)

// maxTraceSize is how many bytes of lines may wait for a transaction's commit.
// More are sent early, and so again if the transaction restarts.
const maxTraceSize = 8 << 20

// monitors are the clients that have sent MONITOR.
type monitors struct {
	any      atomic.Bool
	mu       sync.Mutex
	sessions []*Session
}

// trace is what monitors will be told of one attempt at a transaction. It is sent
// at the commit, under the locks, so the commands on a key show in their true order.
type trace struct {
	lines [][]byte
	size  int
	// direct counts the lines that are not from a script.
	direct int
	// exec is EXEC's own line, which follows those of its commands.
	exec []byte
}

// SetMonitoring starts or ends MONITOR.
func (s *Session) SetMonitoring(on bool) {
	if s.monitoring.Swap(on) == on {
		return
	}
	m := &s.Engine.monitors
	m.mu.Lock()
	defer m.mu.Unlock()
	if on {
		m.sessions = append(m.sessions, s)
	} else {
		m.sessions = slices.DeleteFunc(m.sessions, func(other *Session) bool { return other == s })
	}
	m.any.Store(len(m.sessions) > 0)
}

// traceCall notes a command that is about to run. A blocked one shows only once.
func (c *Call) traceCall() {
	if c.Spec.Has(command.Admin) || !c.Nested && c.Blocked() != nil || c.kind == replaySession {
		return
	}
	db := c.selected
	if c.Spec.Name == "select" {
		if chosen, err := c.ParseDB(c.Args[1]); err == nil {
			db = chosen
		}
	}
	line := fmt.Appendf(nil, "[%d %s]", db, c.origin())
	for _, arg := range command.Redacted(c.Args) {
		line = appendQuoted(append(line, ' '), arg)
	}

	if c.trace == nil {
		c.trace = new(trace)
	}
	t := c.trace
	if c.Spec.Has(command.RunsQueue) {
		t.exec = line
		return
	}
	if t.size > maxTraceSize {
		c.Engine.showMonitors(t.lines, c.tx.Seen())
		t.lines, t.size, t.direct = nil, 0, 0
	}
	if c.script == nil {
		t.direct++
	}
	t.lines, t.size = append(t.lines, line), t.size+len(line)
}

// origin is who MONITOR says has sent the present command.
func (s *Session) origin() string {
	switch {
	case s.script != nil:
		return "lua"
	case !s.IsClient():
		return "primary"
	}
	remote, _ := s.Conn.Addresses()
	if path, isUnix := strings.CutSuffix(remote, ":0"); isUnix {
		return "unix:" + path
	}
	return remote
}

// commitTrace has the trace sent at the commit. A module command that blocks has undone
// its calls and will make them again, so they are left out.
func (s *Session) commitTrace() {
	lines := s.trace.lines
	if s.trace.exec != nil {
		lines = append(lines, s.trace.exec)
	}
	if w := s.Blocked(); w != nil && w.parked {
		lines = lines[:s.trace.direct]
	}
	s.trace = nil
	s.tx.OnCommit(func() { s.Engine.showMonitors(lines, s.tx.Seen()) })
}

func (e *Engine) showMonitors(lines [][]byte, offset int64) {
	m := &e.monitors
	m.mu.Lock()
	defer m.mu.Unlock()
	now := e.Clock.Now().UnixMicro()
	var text []byte
	for _, line := range lines {
		text = fmt.Appendf(text, "+%d.%06d %s\r\n", now/1e6, now%1e6, line)
	}
	for _, s := range m.sessions {
		if text != nil {
			s.Conn.Push(text, offset)
		}
	}
}

// appendQuoted appends arg as redis-cli would read it back, in printable ASCII.
func appendQuoted(line, arg []byte) []byte {
	const digits = "0123456789abcdef"
	line = append(line, '"')
	for _, b := range arg {
		if i := strings.IndexByte("\\\"\n\r\t\a\b", b); i >= 0 {
			line = append(line, '\\', `\"nrtab`[i])
		} else if b < ' ' || b > '~' {
			line = append(line, '\\', 'x', digits[b>>4], digits[b&15])
		} else {
			line = append(line, b)
		}
	}
	return append(line, '"')
}
