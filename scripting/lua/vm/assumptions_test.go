package vm

import (
	"cmp"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// This file lists what the runtime assumes of gopher-lua beyond its documented
// API, with one test for each assumption. The tests use the bare library, so
// after an upgrade a failure here names the cause. Each comment says what would break.

// bareState returns a state of gopher-lua's own, with room for 64 frames and 1,024 values.
func bareState() *lua.LState {
	return lua.NewState(lua.Options{
		CallStackSize: 64, MinimizeStackMemory: true, RegistrySize: 128, RegistryGrowStep: 32, RegistryMaxSize: 1024,
	})
}

// runBare runs source, compiled by gopher-lua, in which probe() calls the given function.
func runBare(t *testing.T, l *lua.LState, source string, probe func(*thread)) {
	t.Helper()
	probed := false
	l.SetGlobal("probe", l.NewFunction(func(*lua.LState) int {
		probed = true
		probe(threadOf(l))
		return 0
	}))
	require.NoError(t, l.DoString(source))
	require.Equal(t, probe != nil, probed)
}

// assemble returns a function of the given constants and instructions, each an opcode with A, B and C.
func assemble(l *lua.LState, constants []lua.LValue, code ...[4]int) *lua.LFunction {
	proto := &lua.FunctionProto{NumUsedRegisters: 8, Constants: constants, DbgSourcePositions: make([]int, len(code))}
	for _, in := range code {
		proto.Code = append(proto.Code, compile.Encode(in[0], in[1], in[2], in[3]))
	}
	return &lua.LFunction{Env: l.Env, Proto: proto}
}

func callBare(l *lua.LState, fn *lua.LFunction) lua.LValue {
	l.Push(fn)
	l.Call(0, 1)
	return l.Get(-1)
}

// layout.go reads and writes private fields through copies of these structs.
func TestAssumesStructLayouts(t *testing.T) {
	state := reflect.TypeFor[lua.LState]()
	pointee := func(name string) reflect.Type {
		field, ok := state.FieldByName(name)
		require.True(t, ok, name)
		return field.Type.Elem()
	}
	frames := reflect.ValueOf(bareState()).Elem().FieldByName("stack").Elem().Type().Elem()
	assert.Equal(t, reflect.TypeFor[[framesPerSegment]frame]().Size(), frames.Field(0).Type.Elem().Elem().Size())
	renamed := map[string]string{"table.entries": "keys", "table.index": "k2i", "thread.resumed": "wrapped"}
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[table]():      reflect.TypeFor[lua.LTable](),
		reflect.TypeFor[thread]():     state,
		reflect.TypeFor[upvalue]():    reflect.TypeFor[lua.Upvalue](),
		reflect.TypeFor[registry]():   pointee("reg"),
		reflect.TypeFor[frame]():      pointee("currentFrame"),
		reflect.TypeFor[frameStack](): frames,
	} {
		for i := range min(ours.NumField(), theirs.NumField()) {
			a, b := ours.Field(i), theirs.Field(i)
			if a.Name = cmp.Or(renamed[ours.Name()+"."+a.Name], a.Name); a.Name == "_" {
				a.Name = b.Name
			}
			assert.Equal(t, []any{b.Name, b.Offset, b.Type.Size()}, []any{a.Name, a.Offset, a.Type.Size()}, ours)
		}
	}
	mark, _ := reflect.TypeFor[table]().FieldByName("mark")
	assert.Equal(t, reflect.TypeFor[lua.LTable]().Size(), mark.Offset)
}

// State.Number and State.String build values by hand, around a pointer into a slab.
func TestAssumesNumbersAndStringsArePlainValues(t *testing.T) {
	s := New()
	for i := range 3 * slabValues {
		assert.True(t, s.Number(float64(i)+0.5) == lua.LNumber(i)+0.5)
		text := string(rune('a' + i))
		assert.True(t, s.CopyString(Bytes(text)) == lua.LString(text))
	}
}

// Package compile packs instructions by itself.
func TestAssumesInstructionFormat(t *testing.T) {
	fn, err := bareState().LoadString("local a, b while a do local c = b - 7 end")
	require.NoError(t, err)
	var subtract, back compile.Instruction
	for _, word := range fn.Proto.Code {
		switch in := compile.Instruction(word); in.Opcode() {
		case lua.OP_SUB:
			subtract = in
		case lua.OP_JMP:
			back = in
		}
	}
	assert.EqualValues(t, compile.Encode(lua.OP_SUB, 2, 1, compile.ConstantBit), subtract)
	assert.Equal(t, -4, back.Offset())
}

// typeHook is a value that calls a function when it is asked for its type.
type typeHook func()

func (typeHook) String() string { return "hook" }
func (h typeHook) Type() lua.LValueType {
	h()
	return lua.LTChannel
}

// This is how compiled code reaches Go: see trap. The call must come once, with Pc
// past the EQ. An A above 1 must skip nothing, and the VM must go on from the Pc that it finds.
func TestAssumesEQAsksAConstantForItsType(t *testing.T) {
	l := bareState()
	var seen []int
	hook := typeHook(func() {
		f := threadOf(l).currentFrame
		seen = append(seen, f.Pc)
		f.Pc++
	})
	result := callBare(l, assemble(l, []lua.LValue{hook, lua.LNil, lua.LNumber(7)},
		[4]int{lua.OP_EQ, int(compile.Tick), compile.ConstantBit, compile.ConstantBit + 1},
		[4]int{lua.OP_RETURN, 0, 1},
		[4]int{lua.OP_LOADK, 0, 2},
		[4]int{lua.OP_RETURN, 0, 2}))
	assert.Equal(t, []int{1}, seen)
	assert.Equal(t, lua.LNumber(7), result)
}

// A trap calls and returns by changing the current frame. The VM must go on with the frame that it finds,
// and end its loop at a return to a Go function, which is how a yield gets out.
func TestAssumesTheLoopFollowsTheCurrentFrame(t *testing.T) {
	l := bareState()
	s := &State{}
	s.switchTo(l)
	callee := assemble(l, []lua.LValue{lua.LNumber(7)}, [4]int{lua.OP_LOADK}, [4]int{lua.OP_RETURN, 0, 2})
	stopped := l.NewFunction(nil)
	hook := typeHook(func() {
		for _, fn := range []*lua.LFunction{stopped, callee} {
			l.Push(fn)
			s.pushFrame(fn, s.reg.top-1, 1)
		}
		s.syncFrames()
	})
	l.Push(assemble(l, []lua.LValue{hook, lua.LNil}, [4]int{lua.OP_EQ, int(compile.Tick), compile.ConstantBit, compile.ConstantBit + 1}))
	l.Call(0, lua.MultRet)
	assert.Same(t, stopped, s.t.currentFrame.Fn)
	assert.Equal(t, lua.LNumber(7), l.Get(-1))
}

// frame.go counts frames in segments as the VM does, and adds segments for the VM to fill.
func TestAssumesFramesAreKeptInSegments(t *testing.T) {
	l := lua.NewState(lua.Options{CallStackSize: framesPerSegment, MinimizeStackMemory: true})
	c := threadOf(l).stack.to
	c.segments = append(c.segments, nil, nil)
	runBare(t, l, "local function f(n) probe() if n > 0 then f(n - 1) end end f(20)", func(th *thread) {
		depth := th.currentFrame.Idx
		assert.Same(t, th.currentFrame, c.at(uint(depth)))
		assert.Equal(t, depth+1, int(c.segIdx)*framesPerSegment+int(c.segSp))
	})
	assert.Same(t, l, threadOf(l).reg.handler.to)
}

// State.enter takes the place of mainLoop, to bound the use of Go's stack.
func TestAssumesOnlyCallsFromGoEnterTheMainLoop(t *testing.T) {
	for source, want := range map[string]int{
		"local function f() end f()":                            1,
		"local _ = -setmetatable({}, {__unm = function() end})": 2,
		"for _ in function() end do end":                        2,
	} {
		l, entries := bareState(), 0
		th := threadOf(l)
		mainLoop := th.mainLoop
		th.mainLoop = func(l *lua.LState, base *frame) {
			entries++
			assert.Same(t, th.currentFrame, base)
			mainLoop(l, base)
		}
		runBare(t, l, source, nil)
		assert.Equal(t, want, entries, source)
	}
}

// State.rewordVMError rewords the VM's errors from the instruction that failed. A
// caught error must leave open the upvalues of the functions that survive it.
func TestAssumesErrorsReachPanicWithNothingUnwound(t *testing.T) {
	l := bareState()
	th := threadOf(l)
	th.hasErrorFunc = true
	th.Panic = func(*lua.LState) {
		assert.Equal(t, lua.OP_ADD, lastSite(th.currentFrame).Opcode())
		assert.IsType(t, lua.LString(""), th.reg.array[th.reg.top-1])
		assert.False(t, th.uvcache.closed)
		panic("raised")
	}
	fn, err := l.LoadString("local a local function f() return a end return a + 1")
	require.NoError(t, err)
	assert.PanicsWithValue(t, "raised", func() { callBare(l, fn) })
}

// The VM gives its two overflows no type, so State.classify and State.rewordVMError know their words.
func TestAssumesWordingOfOverflows(t *testing.T) {
	l := bareState()
	fn, err := l.LoadString("local function f() f() end f()")
	require.NoError(t, err)
	assert.PanicsWithValue(t, frameOverflow, func() { callBare(l, fn) })

	l = bareState()
	l.Panic = func(*lua.LState) { panic(l.Get(-1)) }
	assert.PanicsWithValue(t, lua.LString(registryOverflow), func() { l.SetTop(2000) })
}

// State.copyForVM copies globals and metamethods to strdict, and to nowhere else.
func TestAssumesNamesAreReadFromStrdict(t *testing.T) {
	l := bareState()
	seven := l.NewFunction(func(l *lua.LState) int {
		l.Push(lua.LNumber(7))
		return 1
	})
	meta := &table{Metatable: lua.LNil, strdict: map[string]lua.LValue{"__add": seven}}
	globals := &table{Metatable: lua.LNil, strdict: map[string]lua.LValue{"x": (&table{Metatable: meta.value()}).value()}}
	fn := assemble(l, []lua.LValue{lua.LNil}, [4]int{lua.OP_GETGLOBAL}, [4]int{lua.OP_ADD}, [4]int{lua.OP_RETURN, 0, 2})
	fn.Env = globals.value()
	setStringConstants(fn.Proto, []string{"x"})
	assert.Equal(t, lua.LNumber(7), callBare(l, fn))
}

// SETLIST is the one instruction that writes to a table. It must not touch the fields that table reuses.
func TestAssumesSETLISTWritesOnlyTheArray(t *testing.T) {
	l := bareState()
	list := &table{Metatable: lua.LNil, array: []lua.LValue{lua.LNil}}
	callBare(l, assemble(l, []lua.LValue{list.value(), lua.LTrue, lua.LNil},
		[4]int{lua.OP_LOADK, 0, 0}, [4]int{lua.OP_LOADK, 1, 1}, [4]int{lua.OP_LOADK, 2, 2},
		[4]int{lua.OP_SETLIST, 0, 2, 1}, [4]int{lua.OP_RETURN, 0, 1}))
	assert.Equal(t, &table{Metatable: lua.LNil, array: []lua.LValue{lua.LTrue, lua.LNil}}, list)
}

// State.openOperators uses metamethods of strings to convert them to numbers by Lua's rules.
func TestAssumesArithmeticTriesMetamethodsBeforeConverting(t *testing.T) {
	runBare(t, bareState(), `
		local meta, one = getmetatable(""), "1"
		for _, event in ipairs{"add", "sub", "mul", "div", "unm"} do meta["__" .. event] = function() return event end end
		assert((one + 1) .. (1 - one) .. (one * one) .. (one / 1) .. -one == "addsubmuldivunm")`, nil)
}

// State.capture adds to the list of open upvalues, and State.Freeze marks a closed one by its index.
func TestAssumesOpenUpvaluesAreListedByIndex(t *testing.T) {
	var first *upvalue
	runBare(t, bareState(), "local a, b = 1, 2 local function f() return b, a end probe()", func(th *thread) {
		first = th.uvcache
		assert.Equal(t, first.index+1, first.next.index)
	})
	assert.True(t, first.closed)
	first.index = frozen
	assert.Equal(t, lua.LNumber(1), first.public().Value())
}

// State.bindParameters and State.replaceFrame lay out frames as the VM does.
func TestAssumesFrameOfVarargAndTailCalls(t *testing.T) {
	runBare(t, bareState(), "local function f(a, ...) probe() end return f(1, 2, 3)", func(th *thread) {
		f := th.currentFrame.Parent
		assert.Equal(t, []lua.LValue{lua.LNumber(2), lua.LNumber(3), lua.LNumber(1)}, th.reg.array[f.Base+2:f.LocalBase+1])
		assert.Equal(t, []int{0, 1}, []int{f.Idx, f.TailCall})
	})
}

// State.Reset clears only the values that this package has left above the top of
// the stack. State.doubleStackGrowth sets growBy.
func TestAssumesStackIsClearAboveItsTopAndGrowsByGrowBy(t *testing.T) {
	runBare(t, bareState(), "local function f() local a, b, c, d = {}, {}, {}, {} end f() probe()", func(th *thread) {
		reg := th.reg
		assert.Equal(t, make([]lua.LValue, 8), reg.array[reg.top:][:8])
	})
	l := bareState()
	threadOf(l).reg.growBy = 500
	l.SetTop(200)
	assert.Len(t, threadOf(l).reg.array, 700)
}
