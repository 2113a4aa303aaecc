package vm

import (
	"errors"

	lua "github.com/yuin/gopher-lua"
)

// DefaultMemoryLimit is the MemoryLimit of a new State.
const DefaultMemoryLimit = 512 << 20

// ErrMemory aborts a run that passes its MemoryLimit.
var ErrMemory = errors.New("script exceeded its memory limit")

// ErrSharedMemory aborts a run that takes Shared too far.
var ErrSharedMemory = errors.New("scripts together exceeded their memory limit")

const ticksPerPoll = 256

// A run is large, and counts towards Shared, from this part of its MemoryLimit.
const largeRunPart = 64

// What Go spends on each kind of object, roughly.
const (
	slotBytes      = 16
	tableBytes     = 96
	mapBytes       = 336
	entryBytes     = 32
	indexSlotBytes = 8
	functionBytes  = 64
	upvalueBytes   = 56
	threadBytes    = 1 << 10 // Without its stack of values.
)

// memory tracks a run's use of the heap. Allocations only ever raise used. Each
// time that it has doubled or reached the limit, a walk of the live values tells
// how much was garbage.
type memory struct {
	used     int
	charged  int // What the Go functions now running have charged, which no walk can see.
	measured int // What used was after the last walk.
	shared   int // What this run has added to Shared.
	longest  int // The length of the run's longest string.
	walks    uint32
}

// Tick counts n steps of work, each worth some tens of nanoseconds. Every so
// often it checks memory and calls Poll, either of which can abort the run.
func (s *State) Tick(n int) {
	if s.ticksLeft -= n; s.ticksLeft < 0 {
		s.poll()
	}
}

func (s *State) poll() {
	s.checkAborted()
	s.doubleStackGrowth()
	s.ticksLeft = ticksPerPoll / (1 + s.longest>>16) // One step may compare or hash a whole string.
	if s.used > s.nextMeasure() {
		s.measure()
	}
	s.pollEmbedder()
}

func (s *State) pollEmbedder() {
	if s.Poll != nil {
		if err := s.Poll(); err != nil {
			s.Abort(err)
		}
	}
}

// nextMeasure is the value of used that calls for a walk. It can lie a little past
// the limit, so that a run just below it does not walk all the time.
func (s *State) nextMeasure() int {
	limit := s.MemoryLimit
	return min(2*max(s.measured, limit/largeRunPart), max(limit, s.measured+limit/8))
}

func (s *State) measure() {
	s.used = s.liveBytes() + s.charged
	s.measured = s.used
	if s.used > s.MemoryLimit {
		s.Abort(ErrMemory)
	}
	if s.Shared == nil {
		return
	}
	s.LeaveShared()
	if s.used >= s.MemoryLimit/largeRunPart {
		s.shared = s.used
		if s.Shared.Add(int64(s.shared))/2 > int64(s.MemoryLimit) {
			s.LeaveShared() // At once, so that others need not fail as well.
			s.Abort(ErrSharedMemory)
		}
	}
}

// LeaveShared takes the run's memory out of Shared, as Reset does.
func (s *State) LeaveShared() {
	if s.shared != 0 {
		s.Shared.Add(-int64(s.shared))
		s.shared = 0
	}
}

// Charge aborts the run unless it can afford n more bytes. They count as live
// until the running Go function returns.
func (s *State) Charge(n int) {
	if n < 0 || n > s.MemoryLimit {
		s.Abort(ErrMemory)
	}
	s.charged += n
	s.account(n)
	s.Tick(0)
}

// account records an allocation. It also counts as ticks, so that the poll, which
// checks memory, comes before much more is allocated.
func (s *State) account(n int) {
	s.used += n
	s.ticksLeft -= n >> 8
}

// AllocatedBytes returns an upper estimate of the memory that the run uses.
func (s *State) AllocatedBytes() int { return s.used }

// liveBytes measures the values that the run can still reach.
func (s *State) liveBytes() int {
	s.stopRecycling()
	s.newestThread = nil
	total := 0
	longStrings := map[*byte]int{}
	w := s.newWalk()
	w.onProgress = s.pollEmbedder
	w.onString = func(text string) {
		total += slotBytes + len(text)
		if len(text) > smallString {
			first := &Bytes(text)[0]
			total -= min(longStrings[first], len(text))
			longStrings[first] = max(longStrings[first], len(text))
		}
	}
	w.onStack = func(reg *registry) {
		clear(reg.array[reg.top:]) // Or dead values would be kept alive without being counted.
		total += len(reg.array) * slotBytes
	}
	w.add(s.l.G.MainThread)
	for _, t := range s.runTables {
		w.add(t.value())
	}
	for object := range w.objects {
		switch object := object.(type) {
		case *lua.LTable:
			total += inside(object).bytes()
		case *lua.LFunction:
			total += functionBytes + len(object.Upvalues)*upvalueBytes + w.newCodeBytes(object)
		case *lua.LState:
			if total += threadBytes; !object.Dead {
				threadOf(object).dropSpareFrames()
			}
		}
	}
	return total
}
