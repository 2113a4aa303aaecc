// Package process measures the running program, and paces its garbage collector.
//
// The program runs PaceCollector, LimitMemory and ReleaseWhenIdle on a goroutine each.
// INFO calls the functions that measure.
package process

import (
	"fmt"
	"os"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"
)

// Heap is what the Go runtime holds, in bytes.
type Heap struct {
	// Live is what the last collection kept, and Objects adds what has been allocated since.
	Live, Objects int64
	// Active adds the free slots between objects.
	Active int64
	// Mapped is all that has not been given back to the operating system.
	Mapped int64
	// Free is the part of Mapped that could be given back now.
	Free int64
	// Allocated and Cycles count from the start.
	Allocated, Cycles int64
}

// ReadHeap stops no goroutine.
func ReadHeap() Heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"},
	}
	metrics.Read(samples)
	at := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return Heap{Live: at(0), Objects: at(1), Active: at(1) + at(2), Mapped: at(3) - at(4), Free: at(5), Allocated: at(6), Cycles: at(7)}
}

// DescribeMemory lists the runtime's counters of memory, one to a line.
func DescribeMemory() string {
	var samples []metrics.Sample
	for _, m := range metrics.All() {
		if m.Kind == metrics.KindUint64 && (strings.HasPrefix(m.Name, "/memory/") || strings.HasPrefix(m.Name, "/gc/")) {
			samples = append(samples, metrics.Sample{Name: m.Name})
		}
	}
	metrics.Read(samples)
	var text strings.Builder
	for _, s := range samples {
		fmt.Fprintln(&text, s.Name, s.Value.Uint64())
	}
	return text.String()
}

// Resident returns the bytes of the process that are in memory. Where there is
// no /proc, it is the runtime's own count.
func Resident() int64 {
	var size, pages int64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &pages); err != nil {
		return ReadHeap().Mapped
	}
	return pages * int64(os.Getpagesize())
}

// CPU returns the processor time used so far.
func CPU() (user, system time.Duration) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano())
}
