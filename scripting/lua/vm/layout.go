package vm

import (
	"reflect"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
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
	strdict   map[string]lua.LValue // Copies of the few fields that the VM reads by itself: see expose.

	// These two take the place of fields that only the VM's own stores would use.
	entries []Entry // The hash part, oldest key first.
	index   *keyIndex

	mark     uint32 // The last walk that visited the table.
	hashBits uint8  // The hash part has room for 1<<hashBits>>1 keys.
	readOnly bool
	// irregular means that some entry has been removed, or has had a key that is no string.
	irregular bool
}

// function is a lua.LFunction followed by the Func that it stands for, if any.
// So every Go function must come from NewFunction.
type function struct {
	lua.LFunction
	run Func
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
	stack        [2]unsafe.Pointer
	alloc        unsafe.Pointer
	currentFrame *frame
	wrapped      bool
	uvcache      *upvalue // The open upvalues, by rising index.
	hasErrorFunc bool     // Keeps an error from closing the upvalues of frames that survive it.
	mainLoop     func(*lua.LState, *frame)
}

// registry is the value stack of a thread.
type registry struct {
	array  []lua.LValue
	top    int
	growBy int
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

// callStack is the part of a thread's stack of frames that unwinding needs.
type callStack interface {
	Sp() int
	SetSp(int)
}

func inside(t *lua.LTable) *table            { return (*table)(unsafe.Pointer(t)) }
func (t *table) value() *lua.LTable          { return (*lua.LTable)(unsafe.Pointer(t)) }
func functionOf(fn *lua.LFunction) *function { return (*function)(unsafe.Pointer(fn)) }
func threadOf(l *lua.LState) *thread         { return (*thread)(unsafe.Pointer(l)) }
func upvalueOf(u *lua.Upvalue) *upvalue      { return (*upvalue)(unsafe.Pointer(u)) }
func (u *upvalue) public() *lua.Upvalue      { return (*lua.Upvalue)(unsafe.Pointer(u)) }
func callStackOf(l *lua.LState) callStack    { return privateField(l, "stack").Interface().(callStack) }

func setStringConstants(p *lua.FunctionProto, constants []string) {
	privateField(p, "stringConstants").Set(reflect.ValueOf(constants))
}

func privateField(owner any, name string) reflect.Value {
	field := reflect.ValueOf(owner).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// box returns a value of the same type as like, whose data is *p. A plain
// conversion would copy *p to an allocation of its own. *p must never change.
func box[T float64 | string](like lua.LValue, p *T) lua.LValue {
	(*[2]unsafe.Pointer)(unsafe.Pointer(&like))[1] = unsafe.Pointer(p)
	return like
}

// Bytes returns the bytes of text without copying them. They must not be changed.
func Bytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// View returns b as a string without copying it. b must not change while the
// string is in use.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
