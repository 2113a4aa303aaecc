package keyspace

import (
	"slices"
	"unsafe"

	"moonbase/datatypes/dict"
)

// shard holds the keys of one database that fall in one stripe.
type shard struct {
	table  dict.Table[*entry]
	alarms alarms
}

// alarms is a four-way min-heap of the entries that have a deadline.
//
// An alarm may ring early: pushing a deadline back, as leases and limiters do on
// every call, leaves the heap alone, and the alarm is set again when it rings.
type alarms []alarm

type alarm struct {
	at    int64
	entry *entry
}

const (
	heapWays     = 4
	alarmSize    = int(unsafe.Sizeof(alarm{}))
	databaseSize = int(unsafe.Sizeof(database{}))
)

// overhead is the memory of the shard's own structures.
func (s *shard) overhead() int {
	return s.table.Memory() + cap(s.alarms)*alarmSize
}

// replace puts next in the place of old. Either may be nil.
func (s *shard) replace(hash uint64, old, next *entry) {
	switch {
	case old == nil:
		s.table.Add(hash, next)
	case next == nil:
		s.table.Delete(hash, old)
		s.alarms.remove(old)
	default:
		s.table.Replace(hash, old, next)
		if i := alarmOf(old); i >= 0 && next.has(flagTimer) {
			old.timer().position = 0
			s.alarms.set(i, alarm{s.alarms[i].at, next})
		} else {
			s.alarms.remove(old)
		}
	}
}

// alarmOf returns the index of e's alarm, or -1.
func alarmOf(e *entry) int {
	if !e.has(flagTimer) {
		return -1
	}
	return int(e.timer().position) - 1
}

// schedule makes sure that an alarm rings for e no later than at.
func (a *alarms) schedule(e *entry, at int64) {
	i := alarmOf(e)
	switch {
	case at == NoDeadline:
		a.remove(e)
	case i < 0:
		if len(*a) == cap(*a) { // Grow by less than append would: there are many heaps.
			*a = append(slices.Grow(alarms(nil), len(*a)+len(*a)/16+4), *a...)
		}
		*a = append(*a, alarm{})
		a.settle(len(*a)-1, alarm{at, e})
	case at < (*a)[i].at:
		a.settle(i, alarm{at, e})
	}
}

func (a *alarms) remove(e *entry) {
	i := alarmOf(e)
	if i < 0 {
		return
	}
	e.timer().position = 0
	end := len(*a) - 1
	last := (*a)[end]
	(*a)[end], *a = alarm{}, (*a)[:end]
	if i < end {
		a.settle(i, last)
	}
	if cap(*a) > 16 && end < cap(*a)/4 {
		*a = slices.Clone(*a)
	}
}

// settle stores x at index i, or as far up or down from it as order demands.
func (a *alarms) settle(i int, x alarm) {
	heap := *a
	for i > 0 && heap[(i-1)/heapWays].at > x.at {
		a.set(i, heap[(i-1)/heapWays])
		i = (i - 1) / heapWays
	}
	for first := i*heapWays + 1; first < len(heap); first = i*heapWays + 1 {
		least := first
		for child := first + 1; child < min(first+heapWays, len(heap)); child++ {
			if heap[child].at < heap[least].at {
				least = child
			}
		}
		if heap[least].at >= x.at {
			break
		}
		a.set(i, heap[least])
		i = least
	}
	a.set(i, x)
}

func (a *alarms) set(i int, x alarm) {
	(*a)[i] = x
	x.entry.timer().position = uint32(i + 1)
}
