package workload_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// failingScript runs requests, each given as its length and its words, and then fails.
const failingScript = `#!lua flags=rollback
local at = 1
while at <= #ARGV do
	redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
	at = at + ARGV[at] + 1
end
return redis.error_reply('UNDONE on purpose')`

// Each batch of writes runs twice: in a script that fails, which must leave no
// trace, and then for good, which shows which of them had something to undo.
func TestUndoLeavesNoTrace(t *testing.T) {
	withWrites(t, func(cmd *command.Spec) bool { return isWrite(cmd) && !has(cmd, command.NoScript) }, testUndo)
}

func testUndo(t *testing.T, commands []*command.Spec) {
	usual := 400 + 4*len(commands)
	f, missing := start(t, commands, "--notify-keyspace-events", "EAnoc"), cover(commands)
	f.Timeless = true // A key that expired meanwhile would leave a trace.
	listener := f.Dial()
	listener.Do("PSUBSCRIBE", "*")

	for step := 0; missing.goesOn(t, step, usual); {
		var batch []workload.Request
		var shown requests
		script := []string{"EVAL", failingScript, "0"}
		for range 1 + f.IntN(12) {
			r := missing.next(f, step, usual)
			batch, shown, step = append(batch, r), append(shown, r.Words), step+1
			script = append(append(script, strconv.Itoa(len(r.Words))), r.Words...)
		}

		before, size, counts := describe(t, f.conn), f.logSize(), f.keyCounts()
		eventsUntilNow(listener)
		require.Contains(t, f.conn.Do(script...), "UNDONE", shown)
		require.Empty(t, eventsUntilNow(listener), shown)
		require.Equal(t, size, f.logSize(), shown)
		require.Equal(t, counts, f.keyCounts(), shown)
		requireSameKeys(t, before, describe(t, f.conn), shown)

		for _, r := range batch {
			f.runAndCover(r, missing)
		}
	}
}

// runAndCover runs a write, and takes it off missing if it reaches the journal.
func (f *fixture) runAndCover(r workload.Request, missing coverage) {
	if !missing[r.Command.Name] {
		f.run(r)
		return
	}
	size := f.logSize()
	if f.run(r).kind != '-' && f.logSize() != size {
		delete(missing, r.Command.Name)
	}
}

// keyCounts returns how many keys each database has, and how many with deadlines.
func (f *fixture) keyCounts() (counts []string) {
	for line := range strings.Lines(parse(f.conn.Do("INFO", "keyspace")).text) {
		line, _, _ = strings.Cut(line, ",avg_ttl")
		counts = append(counts, line)
	}
	return counts
}

func eventsUntilNow(subscriber *servertest.Conn) (events []string) {
	for event := subscriber.Do("PING"); !strings.Contains(event, "pong"); event = subscriber.Receive() {
		events = append(events, event)
	}
	return events
}
