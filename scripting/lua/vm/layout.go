package vm

import (
	"reflect"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// This file holds every use of unsafe. gopher-lua keeps private the fields that
// correct error recovery and Lua 5.1's tables need, so the types below repeat
// its layouts. TestAssumesStructLayouts compares them with the originals.

// table is a lua.LTable followed by fields of our own, which fit in the same
// allocation size. So every table must come from newTable.
type table struct {
	Metatable lua.LValue
	array     []lua.LValue // Lua 5.1's array part; a hole is LNil.
	_         map[lua.LValue]lua.LValue
	strdict   map[string]lua.LValue // Copies of the few fields that the VM reads by itself: see copyForVM.

	// These two take the place of fields that only the VM's own stores would use.
	entries []Entry // The hash part, oldest key first.
	index   *keyIndex

	mark     uint32 // The last walk that visited the table.
	hashBits uint8  // The hash part has room for 1<<hashBits>>1 keys.
	readOnly bool
	// removedOrNonString means that some entry has been removed, or has had a key that is no string.
	removedOrNonString bool
}

// function is a lua.LFunction followed by the Func that it stands for, if any.
// So every Go function must come from NewFunction.
type function struct {
	lua.LFunction
	run Func
}

// prototype is a lua.FunctionProto followed by what it was linked from and to. So
// every Lua function must come from Instantiate.
type prototype struct {
	lua.FunctionProto
	steps             []*step // By instruction. It is nil for a function without a fast path.
	hasCapturedLocals bool
	program           *Program
	source            *compile.Function
}

// thread is a lua.LState.
type thread struct {
	G            *lua.Global
	Parent       *lua.LState
	Env          *lua.LTable
	Panic        func(*lua.LState)
	Dead         bool
	Options      lua.Options
	stop         int32
	reg          *registry
	stack        interfaceTo[frameStack]
	alloc        unsafe.Pointer
	currentFrame *frame
	resumed      bool     // Running, or waiting for one that it resumed. Only the VM's own coroutines would use this field.
	uvcache      *upvalue // The open upvalues, by rising index.
	hasErrorFunc bool     // Keeps an error from closing the upvalues of frames that survive it.
	mainLoop     func(*lua.LState, *frame)
}

// registry is the value stack of a thread.
type registry struct {
	array   []lua.LValue
	top     int
	growBy  int
	_       int
	_       unsafe.Pointer
	handler interfaceTo[lua.LState] // The thread that raises an overflow.
}

// frame is one active call.
type frame struct {
	Idx        int
	Fn         *lua.LFunction
	Parent     *frame
	Pc         int
	Base       int
	LocalBase  int
	ReturnBase int
	NArgs      int
	NRet       int
	TailCall   int
}

// upvalue is a lua.Upvalue.
type upvalue struct {
	next   *upvalue
	reg    *registry
	index  int
	value  lua.LValue
	closed bool
}

// place returns where the value of u is.
func (u *upvalue) place() *lua.LValue {
	if u.closed || u.reg == nil {
		return &u.value
	}
	return &u.reg.array[u.index]
}

// frameStack is a thread's stack of frames, in segments so that none ever moves.
type frameStack struct {
	segments []*[framesPerSegment]frame
	segIdx   uint16 // The last segment in use.
	segSp    uint8  // How many of its frames are.
}

const framesPerSegment = lua.FramesPerSegment

// interfaceTo is an interface value that is known to hold a *T.
type interfaceTo[T any] struct {
	_  unsafe.Pointer
	to *T
}

func inside(t *lua.LTable) *table              { return (*table)(unsafe.Pointer(t)) }
func (t *table) value() *lua.LTable            { return (*lua.LTable)(unsafe.Pointer(t)) }
func functionOf(fn *lua.LFunction) *function   { return (*function)(unsafe.Pointer(fn)) }
func threadOf(l *lua.LState) *thread           { return (*thread)(unsafe.Pointer(l)) }
func upvalueOf(u *lua.Upvalue) *upvalue        { return (*upvalue)(unsafe.Pointer(u)) }
func (u *upvalue) public() *lua.Upvalue        { return (*lua.Upvalue)(unsafe.Pointer(u)) }
func prototypeOf(fn *lua.LFunction) *prototype { return (*prototype)(unsafe.Pointer(fn.Proto)) }

// addressOf never changes for a table, since all are on the heap.
func addressOf(t *lua.LTable) uint64 { return uint64(uintptr(unsafe.Pointer(t))) }

func setStringConstants(p *lua.FunctionProto, constants []string) {
	field := reflect.ValueOf(p).Elem().FieldByName("stringConstants")
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(constants))
}

// box returns a value of the same type as like, whose data is *p. A plain
// conversion would copy *p to an allocation of its own. Only overwriteNumber may change *p.
func box[T float64 | string](like lua.LValue, p *T) lua.LValue {
	(*[2]unsafe.Pointer)(unsafe.Pointer(&like))[1] = unsafe.Pointer(p)
	return like
}

// overwriteNumber changes the number *v, and with it every copy of *v.
func overwriteNumber(v *lua.LValue, x float64) { *(*interfaceTo[float64])(unsafe.Pointer(v)).to = x }

// sameBox reports whether *a and *b are copies of one value, without reading a string's bytes.
func sameBox(a, b *lua.LValue) bool {
	return *(*[2]unsafe.Pointer)(unsafe.Pointer(a)) == *(*[2]unsafe.Pointer)(unsafe.Pointer(b))
}

// Bytes returns the bytes of text without copying them. They must not be changed.
func Bytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// View returns b as a string without copying it. b must not change while the
// string is in use.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
