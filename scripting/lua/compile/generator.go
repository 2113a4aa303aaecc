package compile

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxRegisters = 249
	// maxTreeDepth bounds the recursion over a chain such as a+b+c, which the
	// parser reads in a loop.
	maxTreeDepth = 20000
)

// generator emits one function. Registers form a stack, with locals below
// temporaries. The VM wipes every register above a call's results, so nothing
// live is ever at or above free.
type generator struct {
	*Function
	*chunk
	source *function
	slots  map[lua.LValue]int // The slot of each constant, by value.
	free   int
	locals []*variable
	loop   *loop
	ticked bool // Every path from the start of the loop's body to here passes an operator, and so a Tick.
	line   int
	depth  int

	bypassed bool // A shortcut leads past the code being generated.
}

// chunk is what the generators of one source share.
type chunk struct {
	termsLeft int
	// texts holds one copy of each string constant, so that the fast path can recognise a key by its address.
	texts map[lua.LValue]lua.LValue
}

func generate(f *function, depth int, c *chunk) *Function {
	termsBefore := c.termsLeft
	g := &generator{chunk: c, source: f, slots: map[lua.LValue]int{lua.LNil: nilSlot}, line: max(f.line, 1), depth: depth, Function: &Function{
		Parameters:   len(f.parameters),
		Upvalues:     len(f.upvalues),
		Vararg:       f.usesVarargs || f.arg != nil && f.arg.used,
		AssignsOuter: f.assignsOuter,
		Constants:    []lua.LValue{TrapSlot: nil, nilSlot: lua.LNil, zeroSlot: lua.LNumber(0)},
	}}
	g.declare(f.parameters...)
	if f.arg != nil {
		g.declare(f.arg)
	}
	if f.arg != nil && f.arg.used && !f.usesVarargs {
		g.operate(Arguments, f.arg.register, 0, 0)
	}
	g.statements(f.body)
	g.emit(lua.OP_RETURN, 0, 1, 0)
	g.Registers++ // The VM's tail call loses the last register.
	if steps := len(g.Code) / 2; c.termsLeft > steps {
		g.HasFastPath, c.termsLeft = true, c.termsLeft-steps
	} else {
		g.Shortcuts = nil
	}
	g.Terms = termsBefore - c.termsLeft
	return g.Function
}

func (g *generator) emit(opcode, a, b, c int) {
	g.Code = append(g.Code, Encode(opcode, a, b, c))
	g.Lines = append(g.Lines, g.line)
}

// trap hands control to an operator.
func (g *generator) trap(operator Operator) {
	g.emit(lua.OP_EQ, int(operator), trapOperand, nilOperand)
	g.ticked = true
}

// operate is trap for an operator that has operands.
func (g *generator) operate(operator Operator, a, b, c int) {
	g.trap(operator)
	g.emit(lua.OP_NOP, a, b, c)
	g.Registers = max(g.Registers, a+1)
}

// slot returns the slot of a constant. As in Lua 5.1, the numbers 0 and -0 share one.
func (g *generator) slot(value lua.LValue) int {
	slot, ok := g.slots[value]
	if !ok {
		if slot = len(g.Constants); slot > maxBx {
			fail(g.line, "constant table overflow")
		}
		if _, isText := value.(lua.LString); isText {
			value = cmp.Or(g.texts[value], value)
			g.texts[value] = value
		}
		g.slots[value] = slot
		g.Constants = append(g.Constants, value)
	}
	return slot
}

// reserve takes n registers and returns the first.
func (g *generator) reserve(n int) int {
	if g.free += n; g.free > maxRegisters {
		fail(g.line, "function or expression too complex")
	}
	g.Registers = max(g.Registers, g.free)
	return g.free - n
}

// declare gives the next registers to new locals.
func (g *generator) declare(variables ...*variable) {
	for _, v := range variables {
		v.register = g.reserve(1)
		g.HasCapturedLocals = g.HasCapturedLocals || v.captured
	}
	g.locals = append(g.locals, variables...)
}

// name records that the last instruction reads e from register.
func (g *generator) name(register int, e expression) {
	var kind string
	name := "?"
	switch e := e.(type) {
	case *variable:
		if kind, name = "local", e.name; e.owner != g.source {
			kind = "upvalue"
		}
	case *global:
		kind, name = "global", e.name
	case *index:
		kind = "field"
		if key, ok := constantOf[lua.LString](e.key); ok {
			name = string(key)
		}
	case *binary:
		if decisive := e.operator == "or"; e.isLogical() && truthIfAllJump(e.left, decisive) != decisive {
			g.name(register, e.right)
		}
		return
	default:
		return
	}
	g.nameAs(register, kind, name)
}

// truthIfAllJump returns the truth of e if every test in it takes its jump, and
// the last jumps on sense. Lua 5.1 names a value by reading the code that way,
// and so blames c in "a and b or c".
func truthIfAllJump(e expression, sense bool) bool {
	switch e := e.(type) {
	case *unary:
		if e.operator == "not" {
			return !truthIfAllJump(e.operand, !sense)
		}
	case *binary:
		if decisive := e.operator == "or"; e.isLogical() {
			if truthIfAllJump(e.left, decisive) == decisive {
				return decisive
			}
			return truthIfAllJump(e.right, sense)
		}
	}
	return sense
}

func (g *generator) nameAs(register int, kind, name string) {
	g.Names = append(g.Names, OperandName{len(g.Code) - 1, register, kind, name})
}

func (g *generator) upvalue(v *variable) int { return slices.Index(g.source.upvalues, v) }

// localRegister returns the register of e if it is a local of this function.
func (g *generator) localRegister(e expression) (int, bool) {
	if v, ok := e.(*variable); ok && v.owner == g.source {
		return v.register, true
	}
	return 0, false
}

// jumps are instructions that wait for their target.
type jumps []int

func (g *generator) jump() jumps { return g.jumpWith(lua.OP_JMP, 0) }

func (g *generator) jumpWith(opcode, a int) jumps {
	g.emit(opcode, a, 0, 0)
	return jumps{len(g.Code) - 1}
}

// patch points jumps at target.
func (g *generator) patch(list jumps, target int) {
	for _, pc := range list {
		offset := target - pc - 1
		if offset > maxJump || offset < -maxJump {
			fail(g.line, "control structure too long")
		}
		g.Code[pc] |= uint32(offset + maxJump)
	}
}

// patchToHere points jumps at the next instruction.
func (g *generator) patchToHere(list jumps) { g.patch(list, len(g.Code)) }

// conditionally generates code that may be jumped over.
func (g *generator) conditionally(generate func()) {
	ticked := g.ticked
	generate()
	g.ticked = ticked
}

func (g *generator) descend() {
	if g.depth++; g.depth > maxTreeDepth {
		fail(g.line, tooDeep)
	}
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
