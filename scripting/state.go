package scripting

import (
	"errors"
	"sync/atomic"
	"weak"

	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/codec"
	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
)

// dialect is a kind of Lua code. Each has its own globals, and so its own states.
type dialect uint8

const (
	scriptDialect dialect = iota
	libraryDialect
	moduleDialect
	dialectCount
)

// state is a Lua state with the Redis API. It serves one run at a time.
type state struct {
	*vm.State
	runtime *Runtime
	dialect dialect

	host    Host       // Nil between runs.
	reply   resp.Reply // Where the run's result will go. Nil between runs.
	discard bool       // The run has called redis.discard_writes.
	module  string     // The name of the one that runs, if any.
	loading *loading   // Set while a top level runs.
	memo    *Memo      // Set while the before of a trigger runs.

	json      *codec.Scope // In the module dialect.
	instances instances
	keys      *vm.Table // KEYS and ARGV, in the script dialect.
	argv      *vm.Table
	// The values of "redis" while a library loads, and after.
	loadAPI, runAPI *vm.Table

	// Buffers that each run uses again.
	words   [][]byte
	digits  []byte
	builder builder
	encoder encoder
}

func (r *Runtime) newState(d dialect) *state {
	s := &state{State: vm.New(), runtime: r, dialect: d}
	s.builder.state, s.encoder.state = s.State, s.State
	s.Poll, s.Shared = s.poll, &r.largeRuns
	if d == moduleDialect {
		s.json = stdlib.OpenExtended(s.State, s.osNow)
	} else {
		stdlib.OpenShared(s.State, &r.settings[d])
	}

	s.runAPI = s.newRedisAPI()
	switch d {
	case scriptDialect:
		s.openScriptAPI()
	case libraryDialect:
		s.openLibraryAPI()
	case moduleDialect:
		s.openModuleAPI()
		s.openDeclarations()
		s.SetGlobal("print", s.NewFunction(s.print))
	}
	return s
}

// apiNames are the globals that hold the Redis API. The second is Valkey's.
var apiNames = [...]string{"redis", "server"}

func (s *state) poll() error {
	if s.host != nil {
		return s.host.Poll()
	}
	return s.loading.checkDeadline(s)
}

func (r *Runtime) takeState(d dialect) *state {
	if s, ok := r.pools[d].Get().(*state); ok {
		return s
	}
	return r.newState(d)
}

func (r *Runtime) returnState(s *state) { r.pools[s.dialect].Put(s) }

// begin readies s for a run, or for a first load if host is nil.
func (s *state) begin(host Host) {
	s.host = host
	s.MemoryLimit = int(s.runtime.memoryLimit.Load())
	s.builder.protocol, s.builder.placedError = 2, nil
}

// aborted returns the error that Run is to report for err, or nil if err is
// nil or a Lua error.
func aborted(err error) error {
	if _, raised := err.(*vm.Error); raised || err == nil { //nolint:errorlint // The VM does not wrap it, and errors.As allocates.
		return nil
	}
	if errors.Is(err, vm.ErrMemory) {
		return ErrMemory
	}
	if errors.Is(err, vm.ErrSharedMemory) {
		return ErrSharedMemory
	}
	return err
}

// unit is compiled code that each state must instantiate for itself: a script,
// a library or a module. It does not change after its first load.
type unit struct {
	id   uint64
	main *vm.Program
	size int // Of its source.
	// slots gives each name that the top level registers a place among the entry points.
	slots map[string]int
	// required holds what each name given to require led to, so that no later
	// instance depends on the disk.
	required map[string]requirement

	// For a module only.
	module   string
	standard bool
	settings map[string]*Setting
	// json holds the cjson settings that a module's top level has made.
	json codec.SavedSettings
}

var lastUnitID atomic.Uint64

func newUnit(code, chunkName string) (*unit, error) {
	main, err := vm.Compile(code, "@"+chunkName)
	if err != nil {
		return nil, err
	}
	return &unit{id: lastUnitID.Add(1), main: main, size: len(code)}, nil
}

// instances holds the entry points of the units that a state has met. It lets
// go of a unit that has been flushed, evicted or replaced, at the latest when
// its own size has doubled.
type instances struct {
	byUnit map[uint64]instance
	recent [8]struct { // By id, in front of byUnit.
		id      uint64
		entries []vm.Value
	}
	bytes int
	kept  int // What bytes was after the last sweep.
}

type instance struct {
	unit    weak.Pointer[unit]
	entries []vm.Value
	bytes   int
}

// instanceOverhead is about what the smallest instance takes, in bytes.
const instanceOverhead = 1024

// of returns the entry points of u, or nil.
func (c *instances) of(u *unit) []vm.Value {
	recent := &c.recent[u.id%uint64(len(c.recent))]
	if recent.id != u.id || recent.entries == nil {
		recent.id, recent.entries = u.id, c.byUnit[u.id].entries
	}
	return recent.entries
}

func (c *instances) add(u *unit, entries []vm.Value, bytes int) {
	if c.byUnit == nil {
		c.byUnit = map[uint64]instance{}
	}
	if c.bytes > 2*c.kept+256*instanceOverhead {
		for id, old := range c.byUnit {
			if old.unit.Value() == nil {
				c.bytes -= old.bytes
				delete(c.byUnit, id)
			}
		}
		c.kept = c.bytes
		clear(c.recent[:])
	}
	bytes += u.size + instanceOverhead
	c.byUnit[u.id] = instance{weak.Make(u), entries, bytes}
	c.bytes += bytes
}
