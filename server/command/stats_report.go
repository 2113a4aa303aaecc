package command

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"moonbase/server/config"
)

func init() {
	registerInfo("Stats", writeStatsInfo)
	registerInfo("Commandstats", writeCommandStats)
	registerInfo("Errorstats", writeErrorStats)
	registerInfo("Latencystats", writeLatencyStats)
	registerStatReset(func(e *Engine) {
		for cmd := range e.table.Load().all() {
			cmd.stats.reset()
		}
		e.keyspace.ResetStats()
		e.stats.errors.reset()
		e.stats.restarts.Store(0)
		for i := range e.stats.traffic {
			e.stats.traffic[i].In.Store(0)
			e.stats.traffic[i].Out.Store(0)
		}
		e.stats.sessionsBefore.Store(e.lastSessionID.Load())
	})
}

func (e *Engine) openStats() {
	var id [20]byte
	rand.Read(id[:])
	e.stats.runID = hex.EncodeToString(id[:])
	e.stats.errors.reset()
}

// startStats keeps the rates and recent peaks up to date.
func (e *Engine) startStats() {
	e.every(rateInterval, func() {
		now := time.Since(epoch)
		in, out := e.totalNetBytes()
		e.stats.rate.observe(e.totalCalls(), now)
		e.stats.inputRate.observe(in, now)
		e.stats.outputRate.observe(out, now)
	})
	e.every(time.Second, func() { e.stats.bufferPeaks.observe(e.clientBuffers()) })
}

const rateInterval = 500 * time.Millisecond

// rateMeter gives the growth of a counter over the last two intervals.
type rateMeter struct {
	mu     sync.Mutex
	counts [3]int64
	times  [3]time.Duration
}

func (m *rateMeter) observe(count int64, at time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts = [3]int64{m.counts[1], m.counts[2], count}
	m.times = [3]time.Duration{m.times[1], m.times[2], at}
}

func (m *rateMeter) perSecond() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counts[2] <= m.counts[0] { // Nothing has run, or the counter was reset.
		return 0
	}
	return int64(float64(m.counts[2]-m.counts[0]) / (m.times[2] - m.times[0]).Seconds())
}

// kilobytesPerSecond is perSecond for a counter of bytes, as INFO prints it.
func (m *rateMeter) kilobytesPerSecond() string {
	return fmt.Sprintf("%.2f", float64(m.perSecond())/1024)
}

func (e *Engine) totalNetBytes() (in, out int64) {
	for i := range e.stats.traffic {
		in += e.stats.traffic[i].In.Load()
		out += e.stats.traffic[i].Out.Load()
	}
	return in, out
}

func (e *Engine) totalCalls() int64 {
	var totals callTotals
	for cmd := range e.table.Load().all() {
		e.sumCalls(cmd, &totals)
	}
	return totals.calls
}

func writeStatsInfo(e *Engine, r *report) {
	stats := e.keyspace.Stats()
	r.field("total_connections_received", e.lastSessionID.Load()-e.stats.sessionsBefore.Load())
	r.field("total_commands_processed", e.totalCalls())
	r.field("instantaneous_ops_per_sec", e.stats.rate.perSecond())
	in, out := e.totalNetBytes()
	r.field("total_net_input_bytes", in)
	r.field("total_net_output_bytes", out)
	r.field("instantaneous_input_kbps", e.stats.inputRate.kilobytesPerSecond())
	r.field("instantaneous_output_kbps", e.stats.outputRate.kilobytesPerSecond())
	r.field("expired_keys", stats.Expired)
	r.field("keyspace_hits", stats.Hits)
	r.field("keyspace_misses", stats.Misses)
	r.field("script_restarts", e.stats.restarts.Load())
	e.stats.errors.mu.Lock()
	defer e.stats.errors.mu.Unlock()
	r.field("total_error_replies", e.stats.errors.total)
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func writeCommandStats(e *Engine, r *report) {
	e.EachCommand(func(s *CommandStats) {
		r.field("cmdstat_"+infoName(s.Name), fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			s.Calls, s.Total.Microseconds(), microseconds(s.Total)/float64(max(s.Calls, 1)), s.Rejected, s.Failed))
	})
}

func writeErrorStats(e *Engine, r *report) {
	stats := &e.stats.errors
	stats.mu.Lock()
	defer stats.mu.Unlock()
	for _, code := range slices.Sorted(maps.Keys(stats.byCode)) {
		r.field("errorstat_"+infoName(code), fmt.Sprint("count=", *stats.byCode[code]))
	}
}

// infoName makes a user's text fit to be part of a field's name.
func infoName(text string) string {
	return strings.Map(func(c rune) rune {
		if c <= ' ' || c > '~' || strings.ContainsRune("#:,=", c) {
			return '_'
		}
		return c
	}, text)
}

func writeLatencyStats(e *Engine, r *report) {
	percentiles := config.LatencyPercentiles.In(e.config)
	if !config.LatencyTracking.In(e.config) || len(percentiles) == 0 {
		return
	}
	for cmd := range e.table.Load().all() {
		var t callTotals
		if e.sumCalls(cmd, &t); t.latencies.Count == 0 {
			continue
		}
		parts := make([]string, len(percentiles))
		for i, p := range percentiles {
			parts[i] = fmt.Sprintf("p%g=%.3f", p, microseconds(t.latencies.Percentile(p)))
		}
		r.field("latency_percentiles_usec_"+infoName(cmd.Name), strings.Join(parts, ","))
	}
}

func latencyHistogram(c *Call) error {
	table := c.engine.table.Load()
	asked := map[*Command]bool{}
	for _, name := range c.args[2:] {
		if cmd := table.lookupFullName(name); cmd != nil {
			asked[cmd] = true
			for _, sub := range cmd.Subcommands {
				asked[sub] = true
			}
		}
	}
	commands := beginMap(c.reply)
	for cmd := range table.all() {
		var t callTotals
		if c.engine.sumCalls(cmd, &t); t.latencies.Count == 0 || len(c.args) > 2 && !asked[cmd] {
			continue
		}
		commands.key(cmd.Name).Map(2)
		c.reply.BulkString("calls")
		c.reply.Int(t.latencies.Count)
		c.reply.BulkString("histogram_usec")
		steps := beginMap(c.reply)
		// As in Redis, the bounds are 1024 nanoseconds and its doublings, rounded down.
		for bound, shown := 1024*time.Nanosecond, int64(0); shown < t.latencies.Count; bound *= 2 {
			if below := t.latencies.Below(bound); below > shown {
				c.reply.Int(bound.Microseconds())
				c.reply.Int(below)
				shown = below
				steps.pairs++
			}
		}
		steps.end()
	}
	commands.end()
	return nil
}
