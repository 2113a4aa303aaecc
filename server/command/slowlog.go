package command

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/server/config"
)

func init() {
	const flags = Admin | Loading | Stale
	register("server", &Command{Name: "slowlog", Arity: -2, Since: "2.2.12", Summary: "Inspects the log of slow commands.", Subcommands: []*Command{
		{Name: "get", Arity: -2, Flags: flags | Repeatable, Since: "2.2.12",
			Syntax: "[count]", Summary: "Returns the latest entries: ten, or count, or all for -1.", Run: slowlogGet},
		{Name: "len", Arity: 2, Flags: flags | Repeatable, Since: "2.2.12",
			Summary: "Counts the entries.", Run: slowlogLen},
		{Name: "reset", Arity: 2, Flags: flags, Since: "2.2.12",
			Summary: "Drops the entries.", Run: slowlogReset},
	}})
}

// slowlog is the latest commands that took long.
type slowlog struct {
	// notable is the least time that is of interest to either this log or the latency
	// monitor, so that a quick command makes one comparison.
	notable atomic.Int64

	mu      sync.Mutex
	entries []slowEntry // The latest is last.
	nextID  int64
}

type slowEntry struct {
	id            int64
	at            time.Time
	took          time.Duration
	args          []string
	address, name string
}

func (e *Engine) openSlowlog() {
	review := func(int64) error {
		notable := time.Duration(math.MaxInt64)
		if ms := config.LatencyMonitorThreshold.In(e.config); ms > 0 {
			notable = milliseconds(ms)
		}
		if us := config.SlowlogLogSlowerThan.In(e.config); 0 <= us && us <= notable.Microseconds() {
			notable = time.Duration(us) * time.Microsecond
		}
		e.slowlog.notable.Store(int64(notable))
		return nil
	}
	config.SlowlogLogSlowerThan.Watch(e.config, review)
	config.LatencyMonitorThreshold.Watch(e.config, review)
	_ = review(0)
}

// noteSlow follows a command that took a notable time. A blocked command counts
// when it is served.
func (s *Session) noteSlow(cmd *Command, args [][]byte, took time.Duration) {
	if w := s.Blocked(); w != nil && w.parked || s.conn == nil && s.engine.Loading() {
		return
	}
	e, now := s.engine, s.engine.clock.Now()
	if cmd.is(Fast) {
		e.noteSpike("fast-command", now, took)
	} else {
		e.noteSpike("command", now, took)
	}
	if us := config.SlowlogLogSlowerThan.In(e.config); us < 0 || took.Microseconds() < us || cmd.is(SkipSlowlog) {
		return
	}
	entry := slowEntry{at: now, took: took, args: e.abridged(redacted(args)), name: s.name}
	if s.conn != nil {
		entry.address, _ = s.conn.Addresses()
	}
	log := &e.slowlog
	log.mu.Lock()
	defer log.mu.Unlock()
	entry.id = log.nextID
	log.nextID++
	log.entries = lastOf(append(log.entries, entry), config.SlowlogMaxLen.In(e.config))
}

func lastOf[T any](list []T, n int64) []T { return list[max(int64(len(list))-n, 0):] }

// abridged copies as much of a request as an entry keeps.
func (e *Engine) abridged(args [][]byte) (kept []string) {
	maxArgs, maxSize := int(config.SlowlogEntryMaxArgc.In(e.config)), int(config.SlowlogEntryMaxStringLen.In(e.config))
	for i, arg := range args {
		switch {
		case i == maxArgs-1 && len(args) > maxArgs:
			return append(kept, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > maxSize:
			kept = append(kept, fmt.Sprintf("%s... (%d more bytes)", arg[:maxSize], len(arg)-maxSize))
		default:
			kept = append(kept, string(arg))
		}
	}
	return kept
}

func slowlogGet(c *Call) error {
	count, err := c.optionalInt(10)
	switch {
	case count < -1 || errors.Is(err, errNotInteger):
		return errors.New("ERR count should be greater than or equal to -1")
	case err != nil:
		return err
	case count == -1:
		count = math.MaxInt64
	}
	log, r := &c.engine.slowlog, c.reply
	log.mu.Lock()
	entries := lastOf(log.entries, count) // No entry ever changes.
	log.mu.Unlock()
	r.Array(len(entries))
	for _, entry := range slices.Backward(entries) {
		r.Array(6)
		r.Int(entry.id)
		r.Int(entry.at.Unix())
		r.Int(entry.took.Microseconds())
		writeTexts(r, r.Array, entry.args)
		r.BulkString(entry.address)
		r.BulkString(entry.name)
	}
	return nil
}

func slowlogLen(c *Call) error {
	log := &c.engine.slowlog
	log.mu.Lock()
	defer log.mu.Unlock()
	return c.replyInt(len(log.entries))
}

func slowlogReset(c *Call) error {
	log := &c.engine.slowlog
	log.mu.Lock()
	defer log.mu.Unlock()
	log.entries = nil
	return c.replyOK()
}
