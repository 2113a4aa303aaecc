package vm

import (
	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// The fast path starts and ends calls in the VM's own frames, so either side can
// finish a call that the other began. A call's function is at Base on the value stack,
// with its arguments above. Its results replace them.

// at returns the frame at a depth below maxFrames, whether or not it is in use.
func (c *frameStack) at(depth uint) *frame {
	i := depth / framesPerSegment
	if i >= uint(len(c.segments)) || c.segments[i] == nil {
		c.addSegment(int(i))
	}
	return &c.segments[i][depth%framesPerSegment]
}

func (c *frameStack) addSegment(i int) {
	if i == len(c.segments) {
		c.segments = append(c.segments, nil)
	}
	c.segments[i] = new([framesPerSegment]frame)
}

// dropSpareFrames lets go of the frames above the current one, and of the functions that they name.
func (t *thread) dropSpareFrames() {
	c, last, used := t.stack.to, 0, 0
	if f := t.currentFrame; f != nil {
		last, used = f.Idx/framesPerSegment, f.Idx%framesPerSegment+1
	}
	for segment := c.segments[last]; used < len(segment) && segment[used].Fn != nil; used++ {
		segment[used].Fn = nil
	}
	clearFew(c.segments[last+1:])
	c.segments = c.segments[:last+1]
}

// syncFrames tells the VM how many frames are in use, and leaves it room for more. This
// package follows only currentFrame, so it must call this before the VM runs.
func (s *State) syncFrames() {
	s.setTop(s.reg.top) // The VM, too, can lower the top and leave values above it.
	c := s.frames
	c.segIdx, c.segSp = 0, 0
	if f := s.t.currentFrame; f != nil {
		c.segIdx, c.segSp = uint16(f.Idx/framesPerSegment), uint8(f.Idx%framesPerSegment+1)
	}
	if n := len(c.segments); int(c.segIdx) == n-1 && n < maxFrames/framesPerSegment {
		c.segments = append(c.segments, nil)
	}
}

// callee returns the function to call for the value at base, or nil. If that is
// a __call metamethod, it puts it at base, so that the value becomes its first argument.
func (s *State) callee(base int) *lua.LFunction {
	v := s.reg.array[base]
	if fn, ok := v.(*lua.LFunction); ok {
		return fn
	}
	fn, ok := s.Metamethod(v, "__call").(*lua.LFunction)
	if ok {
		s.insert(base, fn)
	}
	return fn
}

// insert puts v at a place on the stack, and moves up the values from there.
func (s *State) insert(at int, v lua.LValue) {
	s.Push(v)
	copy(s.reg.array[at+1:s.reg.top], s.reg.array[at:])
	s.reg.array[at] = v
}

// pushFrame starts a call of fn, whose arguments reach to the top of the stack.
func (s *State) pushFrame(fn *lua.LFunction, base, nresults int) *frame {
	caller, depth := s.t.currentFrame, 0
	if caller != nil {
		if depth = caller.Idx + 1; depth == maxFrames {
			s.Fail("stack overflow")
		}
	}
	f := s.frames.at(uint(depth))
	f.Idx, f.Fn, f.Parent, f.Pc, f.TailCall = depth, fn, caller, 0, 0
	f.Base, f.LocalBase, f.ReturnBase, f.NArgs, f.NRet = base, base+1, base, s.reg.top-base-1, nresults
	s.t.currentFrame = f
	if !fn.IsG && (f.NArgs < int(fn.Proto.NumParameters) || fn.Proto.IsVarArg != 0) {
		s.bindParameters(f)
	}
	return f
}

// bindParameters pads the arguments of a Lua function with nil. The extra arguments
// of a vararg function stay where they are, and its registers start above them.
func (s *State) bindParameters(f *frame) {
	proto := f.Fn.Proto
	s.PushNils(max(int(proto.NumParameters)-f.NArgs, 0))
	if proto.IsVarArg != 0 {
		f.LocalBase = s.reg.top
		for i := range int(proto.NumParameters) {
			s.Push(s.reg.array[f.Base+1+i])
		}
		s.Push(lua.LNil) // The local named arg.
	}
}

// extraArguments returns the values of ... in the vararg function in f.
func (s *State) extraArguments(f *frame) []lua.LValue {
	return s.reg.array[f.Base+1+int(f.Fn.Proto.NumParameters) : f.LocalBase]
}

// replaceFrame makes a tail call of the Lua function fn, which is at base.
func (s *State) replaceFrame(f *frame, fn *lua.LFunction, base int) {
	s.closeLocals(f)
	reg := s.reg
	n := copy(reg.array[f.Base:], reg.array[base:reg.top])
	s.setTop(f.Base + n)
	f.Fn, f.Pc, f.TailCall, f.LocalBase, f.NArgs = fn, 0, f.TailCall+1, f.Base+1, n-1
	s.bindParameters(f)
}

// popFrame ends the call in f, whose n results start at first on the stack.
func (s *State) popFrame(f *frame, first, n int) {
	want, stack, to := f.NRet, s.reg.array, f.ReturnBase
	if want == MultRet {
		want = n
	}
	n = min(n, want)
	for i := range n {
		stack[to+i] = stack[first+i]
	}
	s.setTop(to + n)
	for ; n < want; n++ {
		s.Push(lua.LNil)
	}
	s.t.currentFrame = f.Parent
}

// popFrameWith is popFrame for one result, where one is wanted. It saves 6% on calls.
func (s *State) popFrameWith(f *frame, result lua.LValue) {
	s.reg.array[f.ReturnBase], s.t.currentFrame = result, f.Parent
	s.setTop(f.ReturnBase + 1)
}

// callGo runs the Go function in f and ends its call. It reports false, and
// leaves the frame, if the function returned stopInterpreter.
func (s *State) callGo(f *frame) bool {
	charged := s.charged
	n := functionOf(f.Fn).run(s)
	if s.charged = charged; n == stopInterpreter {
		return false
	}
	if n == 1 && f.NRet == 1 {
		s.popFrameWith(f, s.reg.array[s.reg.top-1])
	} else {
		s.popFrame(f, s.reg.top-n, n)
	}
	return true
}

// opCall carries out the call at which f stands, if it is of a Go function: the
// VM never calls one. Its result is callGo's.
func (s *State) opCall(f *frame, call compile.Instruction) bool {
	base := f.LocalBase + call.A()
	callee := s.reg.array[base]
	if !Is[*lua.LFunction](callee) {
		callee = s.Metamethod(callee, "__call")
	}
	if fn, ok := callee.(*lua.LFunction); !ok || !fn.IsG {
		return true
	}
	if f.Pc++; call.B() != 0 {
		s.setTop(base + call.B())
	}
	return s.callGo(s.pushFrame(s.callee(base), base, call.C()-1))
}

// closeLocals closes the upvalues that refer to the locals of the Lua function in f. Not
// to search where there can be none saves 14% on calls in a script of 16 local functions.
func (s *State) closeLocals(f *frame) {
	if prototypeOf(f.Fn).hasCapturedLocals {
		s.closeUpvalues(f.LocalBase)
	}
}

// closeUpvalues gives its own copy of the value to each upvalue from a place on the stack upward.
func (s *State) closeUpvalues(from int) {
	link := s.upvalueLink(from)
	for u := *link; u != nil; u = *link {
		*link, u.value, u.closed, u.next = u.next, s.reg.array[u.index], true, nil
	}
}

// upvalueLink returns the link to the first open upvalue at or above a place on the stack.
func (s *State) upvalueLink(index int) **upvalue {
	link := &s.t.uvcache
	for *link != nil && (*link).index < index {
		link = &(*link).next
	}
	return link
}
