package vm

import (
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// Limits that Lua 5.1 also has.
const (
	// MaxResults is the most values that a Go function may hold on its stack.
	MaxResults     = 8000
	maxFrames      = 20000
	maxNativeDepth = 200
)

const (
	initialStackSlots = 300
	maxStackSlots     = 1 << 20
)

// Func is a Go function that Lua can call. It reads its arguments from s,
// pushes its results and returns how many there are.
type Func func(s *State) int

// Library names a set of Go functions.
type Library map[string]Func

// State is one Lua interpreter. It is not safe for concurrent use.
type State struct {
	// Poll, if set, is called every few microseconds of a run, and never in a
	// short one. An error from it aborts the run.
	Poll func() error
	// MemoryLimit bounds the bytes that a run can keep alive at one time.
	MemoryLimit int
	// Shared, if set, sums the memory of the large runs of several states. A run
	// that takes it past twice its MemoryLimit is aborted.
	Shared *atomic.Int64
	// Spare is where package strbuf keeps a buffer between uses.
	Spare any

	l      *lua.LState // The running thread.
	t      *thread     // The same.
	reg    *registry   // Its stack of values.
	frames *frameStack
	// stackUsed bounds the values that may remain above the top of a stack.
	stackUsed    int
	spareThreads []*lua.LState // For the next coroutines.
	newestThread *lua.LState   // The run's last coroutine, or nil.

	globals       *lua.LTable
	variables     map[string]bool // The globals that programs must look up each time.
	strings       *lua.LTable     // The metatable of strings, as scripts see it.
	vmArithmetic  *lua.LTable     // The same, as the VM sees it: metamethods that lead to arithmetic.
	indexEvent    cachedField     // Finds __index, whose search by name was 7% of a loop of such calls.
	iterators     iterators
	numeric       map[string]Numeric        // See DeclareNumeric.
	mainLoop      func(*lua.LState, *frame) // gopher-lua's.
	emptyFunction *lua.LFunction            // See trap.Type.

	ticksLeft int    // Until the next poll.
	thrown    *Error // On its way from Throw to try.
	aborted   error
	abortedAt []Frame
	onReset   []func(committed bool)

	memory
	slabs
	first *firstSlabs
	traversal
	recycler
	nesting
}

var emptyProgram, _ = compileWith("", "", 0)

// New returns a state with no globals but _G.
func New() *State {
	s := &State{MemoryLimit: DefaultMemoryLimit, ticksLeft: ticksPerPoll, first: new(firstSlabs)}
	s.indexEvent.key = compile.IndexEvent
	s.variables, s.numeric = map[string]bool{}, map[string]Numeric{}
	l := lua.NewState(lua.Options{
		SkipOpenLibs:        true,
		CallStackSize:       framesPerSegment, // See syncFrames.
		MinimizeStackMemory: true,
		RegistrySize:        initialStackSlots,
		RegistryGrowStep:    initialStackSlots,
		RegistryMaxSize:     maxStackSlots,
	})
	l.G.MainThread = l
	s.switchTo(l)
	// Route the VM's errors and its calls of metamethods through s. Coroutines copy these.
	s.mainLoop, s.t.mainLoop, s.t.Panic, s.t.hasErrorFunc = s.t.mainLoop, s.enterFromVM, s.rewordVMError, true
	s.openOperators()
	s.openGlobals()
	s.openIterators()
	s.emptyFunction = s.Instantiate(emptyProgram)
	return s
}

func (s *State) switchTo(l *lua.LState) {
	t := threadOf(l)
	s.l, s.t, s.reg, s.frames = l, t, t.reg, t.stack.to
}

func (s *State) openGlobals() {
	guard := s.NewLibrary(Library{"__index": func(s *State) int {
		name, ok := s.ToString(s.Arg(2))
		if !ok {
			s.Errorf("Second argument to luaProtectedTableError must be a string or number")
		}
		return s.Errorf("Script attempted to access nonexistent global variable '%s'", name)
	}})
	s.copyForVM(inside(guard), "__index", GetField(guard, "__index"))
	s.globals = s.NewTable(0, 0)
	s.SetMetatable(s.globals, guard)
	s.SetGlobal("_G", s.globals)
	s.l.Env = s.globals
}

// Globals returns the table of globals, which is read-only.
func (s *State) Globals() *lua.LTable { return s.globals }

// SetGlobal defines a global for good. Instantiate binds programs to its value,
// and to its fields if it is a read-only table, so define it before that.
func (s *State) SetGlobal(name string, v lua.LValue) {
	t := inside(s.globals)
	s.store(t, s.String(name), v)
	s.copyForVM(t, name, v)
	t.readOnly = true
}

// SetVariable sets a global that may be set again later, or removed with LNil.
// Programs look it up each time, so set it once before Instantiate. For a table
// that each run fills anew, NewRunTable is faster.
func (s *State) SetVariable(name string, v lua.LValue) {
	s.variables[name] = true
	s.SetGlobal(name, v)
}

// NewFunction makes f callable from Lua.
func (s *State) NewFunction(f Func) *lua.LFunction {
	s.account(functionBytes)
	fn := s.functions.take(s.recycling)
	fn.IsG, fn.Env, fn.run = true, s.l.Env, f
	return &fn.LFunction
}

// NewClosure is NewFunction for a function made during a run. It is told which
// Lua values f keeps alive, so that they count towards the memory limit.
func (s *State) NewClosure(f Func, captured ...lua.LValue) *lua.LFunction {
	fn := s.NewFunction(f)
	for _, v := range captured {
		u := s.upvalues.take(s.recycling).public()
		u.SetValue(v)
		fn.Upvalues = append(fn.Upvalues, u)
	}
	return fn
}

// Begin starts a run that leaves no Lua value behind: Reset takes back the
// values made from now on, for the next run to use. Leave it out when values
// must outlive the run, as when loading a library or calling one that keeps
// state.
func (s *State) Begin() {
	s.recycling, s.transient = true, true
	s.numbers, s.numbersLeft, s.headers = s.first.numbers[:], len(s.first.numbers), s.first.headers[:]
}

// OnReset has the next Reset call f, once. A library that has settings calls it
// when a run first touches them, to publish or drop the run's changes.
func (s *State) OnReset(f func(committed bool)) { s.onReset = append(s.onReset, f) }

// Reset ends a run, whatever its outcome, and readies s for the next one.
// committed is passed on to the OnReset functions.
func (s *State) Reset(committed bool) {
	for _, f := range s.onReset {
		f(committed)
	}
	clear(s.onReset)
	s.onReset = s.onReset[:0]
	s.LeaveShared()
	if s.transient {
		s.numbersLeft, s.headers = 0, nil
		s.used, s.measured, s.longest = 0, 0, 0 // Otherwise what the run kept still counts.
	}
	reg := s.reg
	s.setTop(0)
	clearFew(reg.array[:min(s.stackUsed, len(reg.array))])
	s.stackUsed = 0
	if len(reg.array) > 64*initialStackSlots {
		reg.array, reg.growBy = make([]lua.LValue, initialStackSlots), initialStackSlots
	}
	s.t.dropSpareFrames()
	s.recycle()
	s.abortedAt = s.abortedAt[:0]
	s.aborted, s.firstKeyTable, s.newestThread, s.ticksLeft, s.charged = nil, nil, nil, ticksPerPoll, 0
}
