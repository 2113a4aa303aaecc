package command

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"moonbase/server/config"
	"moonbase/server/process"
)

func init() {
	register("server", &Command{Name: "memory", Arity: -2, Since: "4.0.0", Summary: "Reports on memory.", Subcommands: []*Command{
		{Name: "usage", Arity: -3, Flags: ReadOnly, Keys: keys(keyAt(2, RO)), Since: "4.0.0",
			Syntax: "key [SAMPLES count]", Summary: "Returns the bytes that a key and its value take. All of it is counted, whatever SAMPLES says.", Run: memoryUsage},
		{Name: "stats", Arity: 2, Since: "4.0.0", Summary: "Returns figures on the server's memory.", Run: memoryStats},
		{Name: "doctor", Arity: 2, Since: "4.0.0", Summary: "Describes any trouble with memory.", Run: memoryDoctor},
		{Name: "malloc-stats", Arity: 2, Since: "4.0.0", Summary: "Returns the Go runtime's figures on memory.", Run: memoryMallocStats},
		{Name: "purge", Arity: 2, Since: "4.0.0", Summary: "Starts returning unused memory to the operating system.", Run: memoryPurge},
	}})
	registerInfo("Memory", writeMemoryInfo)
	registerInfo("Stats", func(e *Engine, r *report) { r.field("evicted_keys", e.memory.evicted.Load()) })
	registerStatReset(func(e *Engine) { e.memory.evicted.Store(0) })
}

func writeMemoryInfo(e *Engine, r *report) {
	used, peak, heap := e.UsedMemory(), e.peakMemory(), process.ReadHeap()
	resident, overhead := process.Resident(), e.keyspace.Overhead()
	r.bytes("used_memory", used)
	r.bytes("used_memory_rss", resident)
	r.bytes("used_memory_peak", peak)
	r.field("used_memory_peak_perc", fmt.Sprintf("%.2f%%", 100*ratio(used, peak)))
	r.field("used_memory_overhead", overhead)
	r.field("used_memory_startup", overhead)
	r.field("used_memory_dataset", used-overhead)
	r.field("allocator_allocated", heap.Objects)
	r.field("allocator_active", heap.Active)
	r.field("allocator_resident", heap.Mapped)
	r.bytes("total_system_memory", process.SystemMemory())
	r.bytes("maxmemory", config.MaxMemory.In(e.config))
	r.field("maxmemory_policy", config.MaxMemoryPolicy.In(e.config))
	r.field("mem_fragmentation_ratio", fmt.Sprintf("%.2f", ratio(resident, used)))
	r.field("mem_fragmentation_bytes", resident-used)
	r.field("mem_allocator", runtime.Version())
	r.field("gc_cycles", heap.Cycles)
	r.field("lazyfree_pending_objects", 0) // Nothing is queued to be freed: the collector finds it.
}

func ratio(a, b int64) float64 { return float64(a) / float64(b) }

// bytes writes a size twice: exactly, and for people.
func (r *report) bytes(name string, n int64) {
	r.field(name, n)
	r.field(name+"_human", humanSize(n))
}

func humanSize(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.2f%c", size, units[0])
}

func memoryUsage(c *Call) error {
	for options := c.args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "samples") {
			return errSyntax
		}
		if samples, err := parseInt(options[1]); err != nil {
			return err
		} else if samples < 0 {
			return errSyntax
		}
	}
	if it := c.db.Peek(c.args[2]); it.Exists() {
		return c.replyInt(it.Memory())
	}
	c.reply.Null()
	return nil
}

func memoryStats(c *Call) error {
	e, heap := c.engine, process.ReadHeap()
	used, peak, resident, overhead := e.UsedMemory(), e.peakMemory(), process.Resident(), e.keyspace.Overhead()
	var count int64
	for db := range e.keyspace.Databases() {
		keys, _ := e.keyspace.Size(db)
		count += keys
	}
	m := beginMap(c.reply)
	m.key("peak.allocated").Int(peak)
	m.key("total.allocated").Int(used)
	m.key("startup.allocated").Int(overhead)
	m.key("overhead.total").Int(overhead)
	m.key("keys.count").Int(count)
	m.key("keys.bytes-per-key").Int((used - overhead) / max(count, 1))
	m.key("dataset.bytes").Int(used - overhead)
	m.key("dataset.percentage").Double(100 * ratio(used-overhead, used))
	m.key("peak.percentage").Double(100 * ratio(used, peak))
	m.key("allocator.allocated").Int(heap.Objects)
	m.key("allocator.active").Int(heap.Active)
	m.key("allocator.resident").Int(heap.Mapped)
	m.key("fragmentation").Double(ratio(resident, used))
	m.key("fragmentation.bytes").Int(resident - used)
	m.end()
	return nil
}

func memoryDoctor(c *Call) error {
	const ordinary = 64 << 20 // What the program, its stacks and its buffers may well take.
	e := c.engine
	used, resident, limit := e.UsedMemory(), process.Resident(), config.MaxMemory.In(e.config)
	var advice strings.Builder
	fmt.Fprintf(&advice, "The data takes %s, and the process %s.\n", humanSize(used), humanSize(resident))
	healthy := advice.Len()
	if resident > 2*used+ordinary {
		advice.WriteString("The process is much larger than its data. If keys were just deleted, MEMORY PURGE returns their memory. " +
			"Otherwise look in CLIENT LIST for clients that do not read their replies.\n")
	}
	if limit > 0 && ratio(used, limit) > 0.9 && !e.memory.evicts.Load() {
		advice.WriteString("The data is near maxmemory, where writes are refused. Raise it, or set a maxmemory-policy.\n")
	}
	if advice.Len() == healthy {
		advice.WriteString("No trouble was found.\n")
	}
	c.reply.Verbatim("txt", advice.String())
	return nil
}

func memoryMallocStats(c *Call) error {
	c.reply.Verbatim("txt", process.DescribeMemory())
	return nil
}

// memoryPurge does not wait, as it may hold locks inside MULTI or a script.
func memoryPurge(c *Call) error {
	if purging := &c.engine.memory.purging; !purging.Swap(true) {
		go func() {
			debug.FreeOSMemory()
			purging.Store(false)
		}()
	}
	return c.replyOK()
}
