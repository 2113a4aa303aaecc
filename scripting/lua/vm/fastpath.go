package vm

import (
	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// step is one node of a function's fast path. It does the common case of the code
// that starts at pc, in the VM's own registers and frames. In any other case it
// declines, having changed nothing, and that code runs instead.
type step struct {
	kind        stepKind
	register    uint8               // The one to load, or the first that the instruction uses.
	instruction compile.Instruction // Of an operator, a call or a return.
	pc          int
	// height is how many registers must be below the top of the stack. It is 0 where
	// the top may mark the end of a list of values, as for a call.
	height int
	// shares are the registers whose values the step may copy or replace.
	shares registerSet

	term      term
	number    number
	condition condition
	operator  func(*State, site)
	next      [2]*step // The first, or after a branch, the one for its truth.
}

type stepKind uint8

const (
	stepDecline    stepKind = iota // Stands for code that has no step.
	stepLoad                       // Loads term.
	stepLoadNumber                 // Loads number.
	stepBranch                     // Runs condition, which may have an effect such as a store.
	stepForLoop                    // Advances a numeric for.
	stepOperator                   // Runs operator without leaving follow, which saves 3% on trees.
	stepCall
	stepReturn
)

// registerSet has a bit for each of the first 64 registers. The others are never in a set.
type registerSet uint64

func setOf(register uint8) registerSet { return 1 << register }

// runSteps goes on with the current frame, through steps and operators. It returns false
// at an instruction that only the VM can run. It returns true if the call in s.entry is
// over, or a Go function has stopped the interpreter.
//
// If the VM is already running, that call's RETURN is left to it, to end its loop.
func (s *State) runSteps(insideVM bool) (done bool) {
	for {
		f := s.t.currentFrame
		s.reserveRegisters(f)
		if c := f.nextStep(); c != nil {
			if f = s.follow(c, f, insideVM); f == nil {
				return true
			}
		}
		if in := compile.Instruction(f.Fn.Proto.Code[f.Pc]); in.IsTrap() {
			if !s.operate(f) {
				return true
			}
		} else if !s.opNative(site{f, in}) {
			s.syncFrames()
			return false
		}
	}
}

// nextStep returns the step at which the Lua function in f stands, or nil.
func (f *frame) nextStep() *step {
	if steps := prototypeOf(f.Fn).steps; uint(f.Pc) < uint(len(steps)) {
		return steps[f.Pc]
	}
	return nil
}

func (s *State) reserveRegisters(f *frame) {
	if end := f.LocalBase + len(registers(nil)); end > len(s.reg.array) {
		s.growStack(end)
	}
}

// follow takes steps from c, which belongs to the function in f. It returns the
// frame in which one declined, or nil where runSteps is done.
//
// A Lua number points to its float, so a new one takes memory. To spare a loop that,
// follow keeps track of the registers that hold a number which it made and nothing has
// copied since. It overwrites those floats in place, which saves 30% on matrix.
func (s *State) follow(c *step, f *frame, insideVM bool) *frame {
	reg, base := s.reg, f.LocalBase
afterCall: // Other code has run. It may have moved the stack and copied any register.
	reg.top = max(reg.top, base+c.height)
	r, unshared := registers(reg.array[base:]), registerSet(0)
	for {
		switch unshared &^= c.shares; c.kind {
		case stepLoad:
			if v := c.term.value(r); v != nil {
				r[c.register], c = v, c.next[0]
				continue
			}
		case stepLoadNumber:
			if x := c.number(r); x == x { // Not NaN.
				if unshared&setOf(c.register) != 0 {
					overwriteNumber(&r[c.register], x)
				} else {
					r[c.register], unshared = s.Number(x), unshared|setOf(c.register)
				}
				c = c.next[0]
				continue
			}
		case stepBranch:
			switch c.condition(r) {
			case no:
				c = c.next[no]
				continue
			case yes:
				c = c.next[yes]
				continue
			}
		case stepForLoop:
			// The registers are the index, the limit, the increment and the script's variable,
			// which holds the same number as the index. The first three are known to be numbers.
			s.tickAt(c.pc)
			a := c.register
			increment, limit := r[a+2].(lua.LNumber), r[a+1].(lua.LNumber)
			switch index := r[a].(lua.LNumber) + increment; {
			case increment > 0 && !(index <= limit), !(increment > 0) && !(index >= limit):
				c = c.next[no]
				continue
			case unshared&setOf(a) != 0:
				overwriteNumber(&r[a], float64(index))
			default:
				v := s.Number(float64(index))
				r[a], r[a+3], unshared = v, v, unshared|setOf(a)
			}
			c = c.next[yes]
			continue
		case stepOperator:
			f.Pc = c.pc + 2
			s.Tick(1)
			c.operator(s, site{f, c.instruction})
			c = c.next[0]
			goto afterCall
		case stepCall:
			in, at := c.instruction, base+int(c.register)
			fn, isFunction := r[c.register].(*lua.LFunction)
			if !isFunction {
				fn, _ = s.Metamethod(r[c.register], "__call").(*lua.LFunction)
			}
			if fn == nil || !fn.IsG && prototypeOf(fn).steps == nil {
				break
			}
			if f.Pc = c.pc + 2; in.B() != 0 {
				s.setTop(at + in.B())
			}
			if s.Tick(1); !isFunction {
				s.insert(at, fn)
			}
			switch {
			case fn.IsG: // In a tail call, the RETURN that follows passes its results on.
				if !s.callGo(s.pushFrame(fn, at, in.C()-1)) {
					return nil
				}
				c = c.next[0]
				goto afterCall
			case in.Opcode() == lua.OP_TAILCALL:
				s.replaceFrame(f, fn, at)
			default:
				f = s.pushFrame(fn, at, in.C()-1)
			}
			s.reserveRegisters(f)
			c, base = prototypeOf(fn).steps[0], f.LocalBase
			goto afterCall
		case stepReturn:
			if f == s.entry && insideVM {
				break
			}
			first, n := base+int(c.register), c.instruction.B()-1
			if n == MultRet {
				n = reg.top - first
			}
			s.closeLocals(f)
			if n == 1 && f.NRet == 1 {
				s.popFrameWith(f, r[c.register])
			} else {
				s.popFrame(f, first, n)
			}
			if f == s.entry {
				return nil
			}
			f = f.Parent
			if c, base = f.nextStep(), f.LocalBase; c == nil {
				return f
			}
			goto afterCall
		}
		f.Pc = c.pc
		return f
	}
}
