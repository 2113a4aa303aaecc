package vm

import (
	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/compile"
)

// Most of a short script is calls of Go functions, such as redis.call('GET',
// KEYS[1]). The operators here are short cuts for those. Whatever is out of the
// ordinary they leave to the VM, whose instructions for the same call follow.

// opCall loads a call's plain arguments, and makes the call if it is to Go.
func (s *State) opCall(f *frame) {
	reg, proto := s.reg, f.Fn.Proto
	registers, constants, code := reg.array[f.LocalBase:], proto.Constants, proto.Code
	pc, filled := f.Pc, 0
	next := compile.Instruction(code[pc])
	for ; ; pc, next = pc+1, compile.Instruction(code[pc+1]) {
		var v lua.LValue
		switch next.Opcode() {
		case lua.OP_NOP:
			continue
		case lua.OP_LOADK:
			v = constants[next.Bx()]
		case lua.OP_MOVE:
			v = registers[next.B()]
		case lua.OP_GETUPVAL:
			v = f.Fn.Upvalues[next.B()].Value()
		case lua.OP_GETGLOBAL:
			v = present(s.globals, constants[next.Bx()])
		case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
			v = present(registers[next.B()], s.read(site{frame: f}, next.C()))
		}
		if v == nil {
			break
		}
		registers[next.A()], filled = v, max(filled, next.A()+1)
	}
	if f.Pc = pc; filled > 0 {
		reg.top = max(reg.top, f.LocalBase+filled)
	}
	if next.Opcode() != lua.OP_CALL && next.Opcode() != lua.OP_TAILCALL {
		return
	}
	if fn := s.goFunction(registers[next.A()]); fn != nil {
		base := f.LocalBase + next.A()
		if next.B() != 0 {
			reg.cut(base + next.B())
		}
		f.Pc++
		s.callGo(f, fn, base, next.C()-1)
	}
}

// present returns object[key], or Go's nil where that is nil or takes more than a lookup.
func present(object, key lua.LValue) lua.LValue {
	if t, ok := object.(*lua.LTable); ok {
		if v := Get(t, key); !IsNil(v) {
			return v
		}
	}
	return nil
}

// opIterate makes one step of a for loop whose iterator is a Go function.
func (s *State) opIterate(f *frame) {
	const stateSlots = 3 // The iterator, its subject and the last key.
	code, reg := f.Fn.Proto.Code, s.reg
	loop, back := compile.Instruction(code[f.Pc]), compile.Instruction(code[f.Pc+1])
	state := f.LocalBase + loop.A()
	base := state + stateSlots
	fn := s.goFunction(reg.array[state])
	if fn == nil {
		return
	}
	reg.array[base], reg.array[base+1], reg.array[base+2] = fn, reg.array[state+1], reg.array[state+2]
	reg.cut(base + stateSlots)
	f.Pc++
	s.nativeDepth++ // No coroutine can yield from an iterator.
	s.callGo(f, fn, base, loop.C())
	s.nativeDepth--
	f.Pc++
	if key := reg.array[base]; !IsNil(key) {
		reg.array[base-1] = key
		f.Pc += back.Offset()
	}
}

// goFunction returns v if callGo can call it, at this depth or the next.
func (s *State) goFunction(v lua.LValue) *lua.LFunction {
	if fn, ok := v.(*lua.LFunction); ok && fn.IsG && s.nativeDepth+1 < len(s.goFrames) {
		return fn
	}
	return nil
}

// callGo calls fn, which is at base with its arguments above, and replaces them
// all with nresults results. Its frame is not on the VM's stack of frames. One
// for each depth is enough: another call at the same depth can start only if fn
// is Yield, which has no more use for its frame by then.
func (s *State) callGo(caller *frame, fn *lua.LFunction, base, nresults int) {
	t, f := s.t, &s.goFrames[s.nativeDepth]
	f.Idx, f.Fn, f.Parent, f.LocalBase, f.NRet = caller.Idx, fn, caller, base+1, nresults
	t.currentFrame = f
	n := fn.GFunction(s.l)
	t.currentFrame = caller

	if nresults == MultRet {
		nresults = n
	}
	reg := s.reg
	for i := range nresults {
		v := lua.LNil
		if i < n {
			v = reg.array[reg.top-n+i]
		}
		reg.array[base+i] = v
	}
	reg.cut(base + nresults)
}

// cut moves the top of the stack, and lets go of the values above it.
func (r *registry) cut(top int) {
	if top < r.top {
		forget(r.array[top:r.top])
	}
	r.top = top
}
