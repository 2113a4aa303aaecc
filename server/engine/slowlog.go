package engine

import (
	"fmt"
	"math"
	"time"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/stats"
)

func (e *Engine) openSlowlog() {
	review := func(int64) error {
		notable := time.Duration(math.MaxInt64)
		if ms := config.LatencyMonitorThreshold.In(e.Config); ms > 0 {
			notable = command.Milliseconds(ms)
		}
		if us := config.SlowlogLogSlowerThan.In(e.Config); 0 <= us && us <= notable.Microseconds() {
			notable = time.Duration(us) * time.Microsecond
		}
		e.slowThreshold.Store(int64(notable))
		return nil
	}
	config.SlowlogLogSlowerThan.Watch(e.Config, review)
	config.LatencyMonitorThreshold.Watch(e.Config, review)
	_ = review(0)
}

// noteSlow gives the slow log and the latency monitor a command that has passed slowThreshold.
// A blocked command counts when it is served.
func (s *Session) noteSlow(cmd *command.Spec, args [][]byte, took time.Duration) {
	if w := s.Blocked(); w != nil && w.parked || s.kind == replaySession {
		return
	}
	e, now := s.Engine, s.Engine.Clock.Now()
	if threshold := config.LatencyMonitorThreshold.In(e.Config); threshold > 0 && took.Milliseconds() >= threshold {
		event := "command"
		if cmd.Has(command.Fast) {
			event = "fast-command"
		}
		e.Stats.Latency.Add(event, now, took)
	}
	if us := config.SlowlogLogSlowerThan.In(e.Config); us < 0 || took.Microseconds() < us || cmd.Has(command.SkipSlowlog) {
		return
	}
	entry := stats.SlowEntry{At: now, Took: took, Args: e.truncateArgs(command.Redacted(args)), Name: s.Name}
	if s.IsClient() {
		entry.Address, _ = s.Conn.Addresses()
	}
	e.Stats.Slowlog.Add(entry, config.SlowlogMaxLen.In(e.Config))
}

// truncateArgs copies as much of a request as an entry keeps.
func (e *Engine) truncateArgs(args [][]byte) (kept []string) {
	maxArgs, maxSize := int(config.SlowlogEntryMaxArgc.In(e.Config)), int(config.SlowlogEntryMaxStringLen.In(e.Config))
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
