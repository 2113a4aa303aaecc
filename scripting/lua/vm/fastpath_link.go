package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

const allRegisters = registerSet(math.MaxUint64)

// linker makes the steps of one function.
type linker struct {
	*State
	source     *compile.Function
	steps      []*step
	forIndexes registerSet // The first register of each numeric for that has been linked.
}

// linkSteps returns the steps of f, by the instruction at which they start. It works from the
// end, so that it meets a loop before its body, and only a jump back leads to a step that is not filled in.
func (s *State) linkSteps(f *compile.Function) []*step {
	l, shortcuts := linker{State: s, source: f, steps: make([]*step, len(f.Code))}, f.Shortcuts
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

func (l *linker) branch(pc int, holds condition, shares registerSet, ifYes, ifNo *step) {
	*l.at(pc) = step{kind: stepBranch, pc: pc, height: l.source.Registers, condition: holds, shares: shares, next: [2]*step{yes: ifYes, no: ifNo}}
}

func (l *linker) withInstruction(pc int, kind stepKind, in compile.Instruction, next *step) *step {
	*l.at(pc) = step{kind: kind, pc: pc, instruction: in, register: uint8(in.A()), next: [2]*step{next}}
	return l.at(pc)
}

// holders returns the registers that may hold the same number as an operand: itself,
// and the index of a numeric for whose variable it is. A constant has none.
func (l *linker) holders(operand int) registerSet {
	if operand >= compile.ConstantBit {
		return 0
	}
	return setOf(uint8(operand)) | setOf(uint8(operand-3))&l.forIndexes
}

// sources returns the registers whose very value f may give.
func (l *linker) sources(f *compile.Formula) (set registerSet) {
	switch f.Operator {
	case "register":
		return l.holders(f.Slot)
	case "and", "or", "tonumber":
		for _, operand := range f.Operands {
			set |= l.sources(operand)
		}
	}
	return set
}

func (l *linker) linkShortcut(source compile.Shortcut) {
	f, end := source.Formula, l.at(source.End)
	switch {
	case source.Jump != 0 && source.Sense:
		l.branch(source.Start, l.condition(f), 0, l.targetOf(source.Jump), end)
	case source.Jump != 0:
		l.branch(source.Start, l.condition(f), 0, end, l.targetOf(source.Jump))
	default:
		c, target := l.at(source.Start), l.holders(source.Register)
		c.register, c.height, c.next[0] = uint8(source.Register), l.source.Registers, end
		if computesNumber(f) && f.Operator != "constant" {
			c.kind, c.number, c.shares = stepLoadNumber, l.number(f), target&^setOf(c.register)
		} else {
			c.kind, c.term, c.shares = stepLoad, l.term(f), target|l.sources(f)
		}
	}
}

func (l *linker) linkInstruction(pc int) {
	switch in := l.instruction(pc); in.Opcode() {
	case lua.OP_JMP:
		if in.Offset() >= 0 {
			l.skipTo(pc, l.targetOf(pc))
		} else {
			l.branch(pc, l.jumpBack(pc), 0, l.targetOf(pc), nil)
		}
	case lua.OP_FORPREP:
		l.branch(pc, l.forPrepare(uint8(in.A())), setOf(uint8(in.A())), l.targetOf(pc), nil)
	case lua.OP_FORLOOP:
		c := l.withInstruction(pc, stepForLoop, in, l.at(pc+1))
		c.height, c.shares, c.next[yes] = l.source.Registers, setOf(c.register+3), l.targetOf(pc)
		l.forIndexes |= setOf(c.register)
	case lua.OP_CLOSE:
		l.branch(pc, l.closeFrom(in.A()), allRegisters, l.at(pc+1), nil)
	case lua.OP_VARARG:
		l.branch(pc, l.varargs(in.A(), in.B()-1), allRegisters, l.at(pc+1), nil)
	case lua.OP_RETURN:
		l.withInstruction(pc, stepReturn, in, nil)
	case lua.OP_EQ:
		if in.IsTrap() {
			l.linkOperator(pc, compile.Operator(in.A()), l.instruction(pc+1))
		}
	}
}

func (l *linker) linkOperator(pc int, operator compile.Operator, in compile.Instruction) {
	switch a := uint8(in.A()); operator {
	case compile.Tick: // The step that closes a loop ticks by itself.
		l.skipTo(pc, l.at(pc+1))
	case compile.Call:
		l.withInstruction(pc, stepCall, in, l.at(pc+2))
	case compile.Iterate:
		if in.C() <= 2 {
			l.branch(pc, l.iterate(a, pc), allRegisters<<a, l.targetOf(pc+2), l.at(pc+3))
		}
	case compile.SetTable:
		l.branch(pc, l.setElement(a, l.operandTerm(in.B()), l.operandTerm(in.C())), l.holders(in.C()), l.at(pc+2), nil)
	case compile.SetUpvalue:
		l.branch(pc, l.setUpvalue(in.B(), l.operandTerm(in.C())), l.holders(in.C()), l.at(pc+2), nil)
	case compile.Closure:
		l.withInstruction(pc, stepOperator, in, l.at(pc+2+l.source.Children[in.Bx()].Upvalues)).operator = operators[operator]
	case compile.SignZero: // A shortcut always leads past it.
	default:
		l.withInstruction(pc, stepOperator, in, l.at(pc+2)).operator = operators[operator]
	}
}

// operandTerm returns the term for an instruction's register or constant.
func (l *linker) operandTerm(operand int) term {
	if operand >= compile.ConstantBit {
		return term{fixed: l.source.Constants[operand-compile.ConstantBit]}
	}
	return term{register: uint8(operand)}
}
