package engine

import (
	"strings"

	"moonbase/server/command"
	"moonbase/server/monitor"
)

// maxTraceSize is how many bytes of lines may wait for a transaction's commit.
// More are sent early, and so again if the transaction restarts.
const maxTraceSize = 8 << 20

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
	if s.monitoring.Swap(on) != on {
		s.Engine.monitors.Set(s.Conn, on)
	}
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
	line := monitor.Line(db, c.origin(), command.Redacted(c.Args))

	if c.trace == nil {
		c.trace = new(trace)
	}
	t := c.trace
	if c.Spec.Has(command.RunsQueue) {
		t.exec = line
		return
	}
	if t.size > maxTraceSize {
		c.Engine.monitors.Show(c.Engine.Clock.Now, t.lines, c.tx.Seen())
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
	s.tx.OnCommit(func() { s.Engine.monitors.Show(s.Engine.Clock.Now, lines, s.tx.Seen()) })
}
