package command

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"moonbase/server/config"
)

func init() {
	const flags = Admin | NoScript | Loading | Stale
	register("server", &Command{Name: "latency", Arity: -2, Since: "2.8.13", Summary: "Reports on how long commands take.", Subcommands: []*Command{
		{Name: "doctor", Arity: 2, Flags: flags, Since: "2.8.13",
			Summary: "Sums up the spikes in words.", Run: latencyDoctor},
		{Name: "graph", Arity: 3, Flags: flags, Since: "2.8.13",
			Syntax: "event", Summary: "Draws an event's latest spikes.", Run: latencyGraph},
		{Name: "histogram", Arity: -2, Flags: flags, Since: "7.0.0",
			Syntax: "[command [command ...]]", Summary: "Counts each command's calls that took up to 1, 2, 4 and more microseconds.", Run: latencyHistogram},
		{Name: "history", Arity: 3, Flags: flags, Since: "2.8.13",
			Syntax: "event", Summary: "Lists an event's spikes, each as a time and milliseconds.", Run: latencyHistory},
		{Name: "latest", Arity: 2, Flags: flags, Since: "2.8.13",
			Summary: "Gives each event's latest spike and its worst.", Run: latencyLatest},
		{Name: "reset", Arity: -2, Flags: flags, Since: "2.8.13",
			Syntax: "[event [event ...]]", Summary: "Forgets the spikes of some events, or of all.", Run: latencyReset},
	}})
}

// keptSpikes is how many spikes of one event are kept.
const keptSpikes = 160

// spikes are the times that events took latency-monitor-threshold or longer.
type spikes struct {
	mu      sync.Mutex
	byEvent map[string]spikeSeries
}

type spikeSeries struct {
	// recent has the worst spike of each second, the latest last. It is never changed in place.
	recent []spike
	worst  int64
}

type spike struct{ second, ms int64 }

func (e *Engine) noteSpike(event string, at time.Time, took time.Duration) {
	latest := spike{at.Unix(), took.Milliseconds()}
	if threshold := config.LatencyMonitorThreshold.In(e.config); threshold == 0 || latest.ms < threshold {
		return
	}
	e.spikes.mu.Lock()
	defer e.spikes.mu.Unlock()
	series := e.spikes.byEvent[event]
	earlier := series.recent
	if n := len(earlier) - 1; n >= 0 && earlier[n].second == latest.second {
		latest.ms, earlier = max(latest.ms, earlier[n].ms), earlier[:n]
	}
	if e.spikes.byEvent == nil {
		e.spikes.byEvent = map[string]spikeSeries{}
	}
	e.spikes.byEvent[event] = spikeSeries{lastOf(append(slices.Clip(earlier), latest), keptSpikes), max(series.worst, latest.ms)}
}

func (s *spikes) snapshot() map[string]spikeSeries {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byEvent)
}

func latencyLatest(c *Call) error {
	all := c.engine.spikes.snapshot()
	c.reply.Array(len(all))
	for _, event := range slices.Sorted(maps.Keys(all)) {
		series := all[event]
		latest := series.recent[len(series.recent)-1]
		c.reply.Array(4)
		c.reply.BulkString(event)
		c.reply.Int(latest.second)
		c.reply.Int(latest.ms)
		c.reply.Int(series.worst)
	}
	return nil
}

func latencyHistory(c *Call) error {
	recent := c.engine.spikes.snapshot()[string(c.args[2])].recent
	c.reply.Array(len(recent))
	for _, s := range recent {
		c.reply.Array(2)
		c.reply.Int(s.second)
		c.reply.Int(s.ms)
	}
	return nil
}

func latencyReset(c *Call) error {
	s, events := &c.engine.spikes, asStrings(c.args[2:])
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.byEvent)
	maps.DeleteFunc(s.byEvent, func(event string, _ spikeSeries) bool { return len(events) == 0 || slices.Contains(events, event) })
	return c.replyInt(before - len(s.byEvent))
}

// latencyGraph draws a bar for each spike, beside its age.
func latencyGraph(c *Call) error {
	const width = 50
	series, found := c.engine.spikes.snapshot()[string(c.args[2])]
	if !found {
		return fmt.Errorf("ERR No samples available for event '%s'", clip(c.args[2], maxQuoted))
	}
	byTime := func(a, b spike) int { return cmp.Compare(a.ms, b.ms) }
	high, low := slices.MaxFunc(series.recent, byTime).ms, slices.MinFunc(series.recent, byTime).ms
	var graph strings.Builder
	fmt.Fprintf(&graph, "%s - high %d ms, low %d ms (all time high %d ms)\n%s\n", c.args[2], high, low, series.worst, strings.Repeat("-", 80))
	for _, s := range series.recent {
		age := time.Duration(c.tx.Now()/1000-s.second) * time.Second
		fmt.Fprintf(&graph, "%10s ago %s %d ms\n", age, strings.Repeat("#", int(max(s.ms*width/high, 1))), s.ms)
	}
	c.reply.Verbatim("txt", graph.String())
	return nil
}

func latencyDoctor(c *Call) error {
	var text strings.Builder
	all := c.engine.spikes.snapshot()
	for i, event := range slices.Sorted(maps.Keys(all)) {
		series, total := all[event], int64(0)
		for _, s := range series.recent {
			total += s.ms
		}
		fmt.Fprintf(&text, "%d. %s: %d latency spikes (average %dms). Worst all time event %dms.\n",
			i+1, event, len(series.recent), total/int64(len(series.recent)), series.worst)
	}
	switch threshold := config.LatencyMonitorThreshold.In(c.engine.config); {
	case len(all) > 0:
		text.WriteString("\nSLOWLOG GET names the slow commands. Each delays only those that need its locks. If fast commands are slow, " +
			"the machine is probably short of processor time or memory.\n")
	case threshold == 0:
		text.WriteString("Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n")
	default:
		fmt.Fprintf(&text, "No command has taken %d ms or longer.\n", threshold)
	}
	c.reply.Verbatim("txt", text.String())
	return nil
}
