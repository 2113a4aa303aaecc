package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/stats"
)

func (a *Admin) latencyCommands() []*command.Spec {
	const flags = command.Admin | command.NoScript | command.Loading | command.Stale
	return command.Group("server", []*command.Spec{
		{Name: "latency", Arity: -2, Since: "2.8.13", Summary: "Reports on how long commands take.", Subcommands: []*command.Spec{
			{Name: "doctor", Arity: 2, Flags: flags, Since: "2.8.13",
				Summary: "Sums up the spikes in words.", Run: a.handler(latencyDoctor)},
			{Name: "graph", Arity: 3, Flags: flags, Since: "2.8.13",
				Syntax: "event", Summary: "Draws an event's latest spikes.", Run: a.handler(latencyGraph)},
			{Name: "histogram", Arity: -2, Flags: flags, Since: "7.0.0",
				Syntax: "[command [command ...]]", Summary: "Counts each command's calls that took up to 1, 2, 4 and more microseconds.", Run: a.handler(latencyHistogram)},
			{Name: "history", Arity: 3, Flags: flags, Since: "2.8.13",
				Syntax: "event", Summary: "Lists an event's spikes, each as a time and milliseconds.", Run: a.handler(latencyHistory)},
			{Name: "latest", Arity: 2, Flags: flags, Since: "2.8.13",
				Summary: "Gives each event's latest spike and its worst.", Run: a.handler(latencyLatest)},
			{Name: "reset", Arity: -2, Flags: flags, Since: "2.8.13",
				Syntax: "[event [event ...]]", Summary: "Forgets the spikes of some events, or of all.", Run: a.handler(latencyReset)},
		}},
	})
}

func latencyLatest(c call) error {
	all := c.Engine.Stats.Latency.Events()
	c.Reply.Array(len(all))
	for _, event := range slices.Sorted(maps.Keys(all)) {
		series := all[event]
		latest := series.Recent[len(series.Recent)-1]
		c.Reply.Array(4)
		c.Reply.BulkString(event)
		c.Reply.Int(latest.Second)
		c.Reply.Int(latest.Milliseconds)
		c.Reply.Int(series.Worst)
	}
	return nil
}

func latencyHistory(c call) error {
	recent := c.Engine.Stats.Latency.Events()[string(c.Args[2])].Recent
	c.Reply.Array(len(recent))
	for _, s := range recent {
		c.Reply.Array(2)
		c.Reply.Int(s.Second)
		c.Reply.Int(s.Milliseconds)
	}
	return nil
}

func latencyReset(c call) error {
	return c.ReplyInt(c.Engine.Stats.Latency.Reset(command.AsStrings(c.Args[2:])))
}

// latencyGraph draws a bar for each spike, beside its age.
func latencyGraph(c call) error {
	const width = 50
	series, found := c.Engine.Stats.Latency.Events()[string(c.Args[2])]
	if !found {
		return fmt.Errorf("ERR No samples available for event '%s'", command.Clip(c.Args[2], command.MaxQuoted))
	}
	byTime := func(a, b stats.Spike) int { return cmp.Compare(a.Milliseconds, b.Milliseconds) }
	high, low := slices.MaxFunc(series.Recent, byTime).Milliseconds, slices.MinFunc(series.Recent, byTime).Milliseconds
	var graph strings.Builder
	fmt.Fprintf(&graph, "%s - high %d ms, low %d ms (all time high %d ms)\n%s\n", c.Args[2], high, low, series.Worst, strings.Repeat("-", 80))
	for _, s := range series.Recent {
		age := time.Duration(c.Tx.Now()/1000-s.Second) * time.Second
		fmt.Fprintf(&graph, "%10s ago %s %d ms\n", age, strings.Repeat("#", int(max(s.Milliseconds*width/high, 1))), s.Milliseconds)
	}
	c.Reply.Verbatim("txt", graph.String())
	return nil
}

func latencyDoctor(c call) error {
	var text strings.Builder
	all := c.Engine.Stats.Latency.Events()
	for i, event := range slices.Sorted(maps.Keys(all)) {
		series, total := all[event], int64(0)
		for _, s := range series.Recent {
			total += s.Milliseconds
		}
		fmt.Fprintf(&text, "%d. %s: %d latency spikes (average %dms). Worst all time event %dms.\n",
			i+1, event, len(series.Recent), total/int64(len(series.Recent)), series.Worst)
	}
	switch threshold := config.LatencyMonitorThreshold.In(c.Config); {
	case len(all) > 0:
		text.WriteString("\nSLOWLOG GET names the slow commands. Each delays only those that need its locks. If fast commands are slow, " +
			"the machine is probably short of processor time or memory.\n")
	case threshold == 0:
		text.WriteString("Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n")
	default:
		fmt.Fprintf(&text, "No command has taken %d ms or longer.\n", threshold)
	}
	c.Reply.Verbatim("txt", text.String())
	return nil
}

func latencyHistogram(c call) error {
	table := c.Engine.Table()
	asked := map[*command.Spec]bool{}
	for _, name := range c.Args[2:] {
		if cmd := table.LookupFullName(name); cmd != nil {
			asked[cmd] = true
			for _, sub := range cmd.Subcommands {
				asked[sub] = true
			}
		}
	}
	commands := command.BeginMap(c.Reply)
	for cmd := range table.All() {
		var t stats.Totals
		if c.Engine.Stats.AddTotals(&t, cmd.Stats); t.Count == 0 || len(c.Args) > 2 && !asked[cmd] {
			continue
		}
		commands.Key(cmd.Name).Map(2)
		c.Reply.BulkString("calls")
		c.Reply.Int(t.Count)
		c.Reply.BulkString("histogram_usec")
		steps := command.BeginMap(c.Reply)
		// As in Redis, the bounds are 1024 nanoseconds and its doublings, rounded down.
		for bound, shown := 1024*time.Nanosecond, int64(0); shown < t.Count; bound *= 2 {
			if below := t.Below(bound); below > shown {
				c.Reply.Int(bound.Microseconds())
				c.Reply.Int(below)
				shown = below
				steps.Pairs++
			}
		}
		steps.End()
	}
	commands.End()
	return nil
}
