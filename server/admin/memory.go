package admin

import (
	"fmt"
	"runtime/debug"
	"strings"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/process"
	"moonbase/server/stats"
)

func (a *Admin) memoryCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "memory", Arity: -2, Since: "4.0.0", Summary: "Reports on memory.", Subcommands: []*command.Spec{
			{Name: "usage", Arity: -3, Flags: command.ReadOnly, Keys: command.Keys(command.KeyAt(2, command.RO)), Since: "4.0.0",
				Syntax: "key [SAMPLES count]", Summary: "Returns the bytes that a key and its value take. All of it is counted, whatever SAMPLES says.", Run: a.handler(memoryUsage)},
			{Name: "stats", Arity: 2, Since: "4.0.0", Summary: "Returns figures on the server's memory.", Run: a.handler(memoryStats)},
			{Name: "doctor", Arity: 2, Since: "4.0.0", Summary: "Describes any trouble with memory.", Run: a.handler(memoryDoctor)},
			{Name: "malloc-stats", Arity: 2, Since: "4.0.0", Summary: "Returns the Go runtime's figures on memory.", Run: a.handler(memoryMallocStats)},
			{Name: "purge", Arity: 2, Since: "4.0.0", Summary: "Starts returning unused memory to the operating system.", Run: a.handler(memoryPurge)},
		}},
	})
}

func ratio(a, b int64) float64 { return float64(a) / float64(b) }

func memoryUsage(c call) error {
	for options := c.Args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !command.IsWord(options[0], "samples") {
			return command.ErrSyntax
		}
		if samples, err := command.ParseInt(options[1]); err != nil {
			return err
		} else if samples < 0 {
			return command.ErrSyntax
		}
	}
	if it := c.DB.Peek(c.Args[2]); it.Exists() {
		return c.ReplyInt(it.Memory())
	}
	c.Reply.Null()
	return nil
}

func memoryStats(c call) error {
	e, heap := c.Engine, process.ReadHeap()
	used, peak, resident, overhead := e.Memory.Used(), e.Memory.Peak(), process.Resident(), e.Keyspace.Overhead()
	var count int64
	for db := range e.Keyspace.Databases() {
		keys, _ := e.Keyspace.Size(db)
		count += keys
	}
	m := command.BeginMap(c.Reply)
	m.Key("peak.allocated").Int(peak)
	m.Key("total.allocated").Int(used)
	m.Key("startup.allocated").Int(overhead)
	m.Key("overhead.total").Int(overhead)
	m.Key("keys.count").Int(count)
	m.Key("keys.bytes-per-key").Int((used - overhead) / max(count, 1))
	m.Key("dataset.bytes").Int(used - overhead)
	m.Key("dataset.percentage").Double(100 * ratio(used-overhead, used))
	m.Key("peak.percentage").Double(100 * ratio(used, peak))
	m.Key("allocator.allocated").Int(heap.Objects)
	m.Key("allocator.active").Int(heap.Active)
	m.Key("allocator.resident").Int(heap.Mapped)
	m.Key("fragmentation").Double(ratio(resident, used))
	m.Key("fragmentation.bytes").Int(resident - used)
	m.End()
	return nil
}

func memoryDoctor(c call) error {
	const ordinary = 64 << 20 // What the program, its stacks and its buffers may well take.
	e := c.Engine
	used, resident, limit := e.Memory.Used(), process.Resident(), config.MaxMemory.In(e.Config)
	var advice strings.Builder
	fmt.Fprintf(&advice, "The data takes %s, and the process %s.\n", stats.HumanSize(used), stats.HumanSize(resident))
	healthy := advice.Len()
	if resident > 2*used+ordinary {
		advice.WriteString("The process is much larger than its data. If keys were just deleted, MEMORY PURGE returns their memory. " +
			"Otherwise look in CLIENT LIST for clients that do not read their replies.\n")
	}
	if limit > 0 && ratio(used, limit) > 0.9 && config.MaxMemoryPolicy.In(e.Config) == "noeviction" {
		advice.WriteString("The data is near maxmemory, where writes are refused. Raise it, or set a maxmemory-policy.\n")
	}
	if advice.Len() == healthy {
		advice.WriteString("No trouble was found.\n")
	}
	c.Reply.Verbatim("txt", advice.String())
	return nil
}

func memoryMallocStats(c call) error {
	c.Reply.Verbatim("txt", process.DescribeMemory())
	return nil
}

// memoryPurge does not wait, as it may hold locks inside MULTI or a script.
func memoryPurge(c call) error {
	if purging := &c.admin.purging; !purging.Swap(true) {
		go func() {
			debug.FreeOSMemory()
			purging.Store(false)
		}()
	}
	return c.ReplyOK()
}
