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
	target      uint8               // The register to load.
	instruction compile.Instruction // Of a call or a return.
	pc          int
	// height is how many registers must be below the top of the stack. It is 0 for a step
	// that writes none, as the top may mark the end of a list of values for it.
	height int

	term      term
	number    number
	condition condition
	operator  func(*State, site)
	next      [2]*step // After a load, the first. After a branch, by its truth.
}

type stepKind uint8

const (
	stepDecline    stepKind = iota // Stands for code that has no step.
	stepLoad                       // Loads term.
	stepLoadNumber                 // Loads number.
	stepBranch                     // Runs condition, which may also store a value or advance a loop.
	stepOperator                   // Runs operator. It never declines.
	stepCall
	stepReturn
)

// runSteps goes on with the current frame, through steps and operators. It returns false
// at an instruction that only the VM can run. It returns true if the call in s.entry is
// over, or a Go function has stopped the interpreter.
//
// If the VM is already running, that call's RETURN is left to it, to end its loop.
func (s *State) runSteps(insideVM bool) (done bool) {
	for {
		f := s.t.currentFrame
		s.reserveRegisters(f)
		if c := prototypeOf(f.Fn).stepAt(f.Pc); c != nil {
			if f, done = s.follow(c, f, insideVM); done {
				return true
			}
		}
		if !compile.Instruction(f.Fn.Proto.Code[f.Pc]).IsTrap() {
			s.syncFrames()
			return false
		}
		if !s.operate(f) {
			return true
		}
	}
}

func (p *prototype) stepAt(pc int) *step {
	if uint(pc) < uint(len(p.steps)) {
		return p.steps[pc]
	}
	return nil
}

func (s *State) reserveRegisters(f *frame) {
	if end := f.LocalBase + len(registers(nil)); end > len(s.reg.array) {
		s.growStack(end)
	}
}

// follow takes steps from c, until one declines in the frame that it returns.
func (s *State) follow(c *step, f *frame, insideVM bool) (_ *frame, done bool) {
	reg, base := s.reg, f.LocalBase
nextFrame:
	reg.top = max(reg.top, base+c.height)
	for r := registers(reg.array[base:]); ; {
		switch c.kind {
		case stepLoad:
			if v := c.term.value(r); v != nil {
				r[c.target], c = v, c.next[0]
				continue
			}
		case stepLoadNumber:
			if x := c.number(r); x == x {
				r[c.target], c = s.Number(x), c.next[0]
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
		case stepOperator:
			f.Pc = c.pc + 2
			s.Tick(1)
			c.operator(s, site{f, c.instruction})
			c = c.next[0]
			goto nextFrame
		case stepCall:
			fn, ok := r[c.target].(*lua.LFunction)
			if !ok || !fn.IsG && prototypeOf(fn).steps == nil {
				break
			}
			in, at := c.instruction, base+int(c.target)
			if f.Pc = c.pc + 2; in.B() != 0 {
				s.setTop(at + in.B())
			}
			s.Tick(1)
			switch {
			case fn.IsG:
				if !s.callGo(s.pushFrame(fn, at, in.C()-1)) {
					return nil, true
				}
				c = c.next[0]
				goto nextFrame
			case in.Opcode() == lua.OP_TAILCALL:
				s.replaceFrame(f, fn, at)
			default:
				f = s.pushFrame(fn, at, in.C()-1)
			}
			s.reserveRegisters(f)
			c, base = prototypeOf(fn).steps[0], f.LocalBase
			goto nextFrame
		case stepReturn:
			if f == s.entry && insideVM {
				break
			}
			first, n := base+int(c.target), c.instruction.B()-1
			if n < 0 {
				n = reg.top - first
			}
			s.closeLocals(f)
			if n == 1 && f.NRet == 1 {
				reg.array[f.ReturnBase] = r[c.target]
				s.setTop(f.ReturnBase + 1)
				s.t.currentFrame = f.Parent
			} else {
				s.popFrame(f, first, n)
			}
			if f == s.entry {
				return nil, true
			}
			f = f.Parent
			if c, base = prototypeOf(f.Fn).stepAt(f.Pc), f.LocalBase; c == nil {
				return f, false
			}
			goto nextFrame
		}
		f.Pc = c.pc
		return f, false
	}
}

// linker makes the steps of one function.
type linker struct {
	*State
	source *compile.Function
	steps  []*step
}

// linkSteps returns the steps of f, by the instruction at which they start. It
// works from the end, so that only a jump back leads to a step that is not yet filled in.
func (s *State) linkSteps(f *compile.Function) []*step {
	l, shortcuts := linker{s, f, make([]*step, len(f.Code))}, f.Shortcuts
	for pc := len(f.Code) - 1; pc >= 0; pc-- {
		if last := len(shortcuts) - 1; last >= 0 && pc < shortcuts[last].End {
			l.linkShortcut(shortcuts[last])
			pc, shortcuts = shortcuts[last].Start, shortcuts[:last]
		} else {
			l.linkInstruction(pc)
		}
	}
	l.at(0)
	return l.steps
}

func (l *linker) instruction(pc int) compile.Instruction {
	return compile.Instruction(l.source.Code[pc])
}

// at returns the step at pc, which declines unless it is filled in.
func (l *linker) at(pc int) *step {
	if l.steps[pc] == nil {
		l.steps[pc] = &step{pc: pc}
	}
	return l.steps[pc]
}

// targetOf returns the step to which the instruction at pc jumps.
func (l *linker) targetOf(pc int) *step { return l.at(pc + 1 + l.instruction(pc).Offset()) }

// skipTo makes the step at pc the same as a later one.
func (l *linker) skipTo(pc int, later *step) {
	if l.steps[pc] == nil {
		l.steps[pc] = later
	} else {
		*l.steps[pc] = *later
	}
}

func (l *linker) branch(pc int, holds condition, ifYes, ifNo *step) {
	c := l.at(pc)
	c.kind, c.height, c.condition, c.next[yes], c.next[no] = stepBranch, l.source.Registers, holds, ifYes, ifNo
}

func (l *linker) linkShortcut(source compile.Shortcut) {
	f, end := source.Formula, l.at(source.End)
	switch {
	case source.Jump != 0 && source.Sense:
		l.branch(source.Start, l.condition(f), l.targetOf(source.Jump), end)
	case source.Jump != 0:
		l.branch(source.Start, l.condition(f), end, l.targetOf(source.Jump))
	default:
		c := l.at(source.Start)
		c.target, c.height, c.next[0] = uint8(source.Register), l.source.Registers, end
		if computesNumber(f) {
			c.kind, c.number = stepLoadNumber, l.number(f)
		} else {
			c.kind, c.term = stepLoad, l.term(f)
		}
	}
}

func (l *linker) linkInstruction(pc int) {
	switch in := l.instruction(pc); in.Opcode() {
	case lua.OP_JMP:
		if in.Offset() >= 0 {
			l.skipTo(pc, l.targetOf(pc))
		} else {
			l.branch(pc, l.repeat(pc), l.targetOf(pc), nil)
		}
	case lua.OP_FORPREP:
		l.branch(pc, l.forPrepare(uint8(in.A())), l.targetOf(pc), nil)
	case lua.OP_FORLOOP:
		l.branch(pc, l.forLoop(uint8(in.A()), pc), l.targetOf(pc), l.at(pc+1))
	case lua.OP_CLOSE:
		l.branch(pc, l.closeFrom(in.A()), l.at(pc+1), nil)
	case lua.OP_VARARG:
		l.branch(pc, l.varargs(in.A(), in.B()-1), l.at(pc+1), nil)
	case lua.OP_RETURN:
		c := l.at(pc)
		c.kind, c.target, c.instruction = stepReturn, uint8(in.A()), in
	case lua.OP_EQ:
		if in.IsTrap() {
			l.linkOperator(pc, compile.Operator(in.A()), l.instruction(pc+1))
		}
	}
}

func (l *linker) linkOperator(pc int, operator compile.Operator, in compile.Instruction) {
	switch operator {
	case compile.Tick: // The step that closes a loop ticks by itself.
		l.skipTo(pc, l.at(pc+1))
	case compile.Call:
		c := l.at(pc)
		c.kind, c.target, c.instruction, c.next[0] = stepCall, uint8(in.A()), in, l.at(pc+2)
	case compile.Iterate:
		if in.C() <= 2 {
			l.branch(pc, l.iterate(uint8(in.A()), pc), l.targetOf(pc+2), l.at(pc+3))
		}
	case compile.SetTable:
		l.branch(pc, l.setElement(uint8(in.A()), l.registerOrConstant(in.B()), l.registerOrConstant(in.C())), l.at(pc+2), nil)
	case compile.SetUpvalue:
		l.branch(pc, l.setUpvalue(in.B(), l.registerOrConstant(in.C())), l.at(pc+2), nil)
	case compile.SignZero: // Only ever part of a shortcut's code.
	default:
		c, end := l.at(pc), pc+2
		if operator == compile.Closure {
			end += l.source.Children[in.Bx()].Upvalues
		}
		c.kind, c.operator, c.instruction, c.next[0] = stepOperator, operators[operator], in, l.at(end)
	}
}

func (l *linker) registerOrConstant(rk int) term {
	if rk >= compile.ConstantBit {
		return term{fixed: l.source.Constants[rk-compile.ConstantBit]}
	}
	return term{register: uint8(rk)}
}
