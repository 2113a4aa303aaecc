package vm

import (
	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// Most of a short script is calls of Go functions, such as redis.call('GET',
// KEYS[1]). The operators here make those. Whatever is out of the ordinary
// they leave to the VM, whose instruction for the same call follows.

// beginCall takes over a call if it is to Go, and returns the function for callGo.
func (s *State) beginCall(f *frame, call compile.Instruction) *lua.LFunction {
	base := f.LocalBase + call.A()
	fn := s.goFunction(s.reg.array[base])
	if fn != nil {
		if f.Pc++; call.B() != 0 {
			s.reg.cut(base + call.B())
		}
	}
	return fn
}

// opIterate makes one step of a for loop whose iterator is a Go function.
func (s *State) opIterate(f *frame, loop, back compile.Instruction) {
	const stateSlots = 3 // The iterator, its subject and the last key.
	reg := s.reg
	state := f.LocalBase + loop.A()
	base := state + stateSlots
	fn := s.goFunction(reg.array[state])
	if fn == nil {
		return
	}
	f.Pc++
	r := reg.array[state : base+stateSlots]
	key, v := s.step(fn, r[1], r[2])
	if key != nil && loop.C() <= 2 {
		r[stateSlots], r[stateSlots+1] = key, v
		reg.top = max(reg.top, base+2)
	} else {
		copy(r[stateSlots:], r)
		reg.cut(base + stateSlots)
		s.nativeDepth++ // No coroutine can yield from an iterator.
		s.callGo(f, fn, base, loop.C())
		s.nativeDepth--
		key = reg.array[base]
	}
	f.Pc++
	if !IsNil(key) {
		reg.array[base-1] = key
		f.Pc += back.Offset()
	}
}

// step stands in for the iterators of ipairs and pairs. It returns Go's nil for any other case.
func (s *State) step(iterator *lua.LFunction, subject, last lua.LValue) (key, v lua.LValue) {
	s.Tick(1)
	t, ok := subject.(*lua.LTable)
	if !ok {
		return nil, nil
	}
	if iterator == s.iterators.pairs {
		return s.next(t, last)
	}
	if i, ok := last.(lua.LNumber); ok && iterator == s.iterators.items && 0 <= i && i < 1<<maxArrayBits {
		return s.nextItem(t, int(i))
	}
	return nil, nil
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
	s.Tick(1)
	held := s.held
	n := functionOf(fn).run(s)
	t.currentFrame, s.held = caller, held

	if nresults == MultRet {
		nresults = n
	}
	reg := s.reg
	stack, first := reg.array, reg.top-n
	for i := range nresults {
		if i < n {
			stack[base+i] = stack[first+i]
		} else {
			stack[base+i] = lua.LNil
		}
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
