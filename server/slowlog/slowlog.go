// Package slowlog decides which commands SLOWLOG and LATENCY hear of, and how much of
// each is kept. The engine shows a Recorder each command that it finds Notable.
package slowlog

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/stats"
)

// Recorder is safe for concurrent use.
type Recorder struct {
	config *config.Config
	stats  *stats.Server
	// threshold is the least duration that either of the two wants, so that a quick command makes one comparison.
	threshold atomic.Int64
}

// Open comes first.
func (r *Recorder) Open(settings *config.Config, into *stats.Server) {
	r.config, r.stats = settings, into
	review := func(int64) error {
		notable := time.Duration(math.MaxInt64)
		if ms := config.LatencyMonitorThreshold.In(settings); ms > 0 {
			notable = command.Milliseconds(ms)
		}
		if us := config.SlowlogLogSlowerThan.In(settings); 0 <= us && us <= notable.Microseconds() {
			notable = time.Duration(us) * time.Microsecond
		}
		r.threshold.Store(int64(notable))
		return nil
	}
	config.SlowlogLogSlowerThan.Watch(settings, review)
	config.LatencyMonitorThreshold.Watch(settings, review)
	_ = review(0)
}

// Notable reports whether a command that took so long is one for Record.
func (r *Recorder) Notable(took time.Duration) bool { return int64(took) >= r.threshold.Load() }

// Record takes an entry that lacks its arguments.
func (r *Recorder) Record(entry stats.SlowEntry, cmd *command.Spec, args [][]byte) {
	if threshold := config.LatencyMonitorThreshold.In(r.config); threshold > 0 && entry.Took.Milliseconds() >= threshold {
		event := "command"
		if cmd.Has(command.Fast) {
			event = "fast-command"
		}
		r.stats.Latency.Add(event, entry.At, entry.Took)
	}
	if us := config.SlowlogLogSlowerThan.In(r.config); us >= 0 && entry.Took.Microseconds() >= us && !cmd.Has(command.SkipSlowlog) {
		entry.Args = r.truncate(command.Redacted(args))
		r.stats.Slowlog.Add(entry, config.SlowlogMaxLen.In(r.config))
	}
}

// truncate copies as much of a request as an entry keeps.
func (r *Recorder) truncate(args [][]byte) (kept []string) {
	maxArgs, maxSize := int(config.SlowlogEntryMaxArgc.In(r.config)), int(config.SlowlogEntryMaxStringLen.In(r.config))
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
