package compile

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// Shortcut says what a stretch of code comes to when it raises no error and
// calls no metamethod. The code is complete without it, and is what runs otherwise.
type Shortcut struct {
	// Start and End bound the code. It starts with a Tick, unless it is too
	// short to be worth leaving the VM for.
	Start, End int
	Formula    *Formula
	// Register receives the formula's value, unless this is a branch.
	Register int
	// Jump, if not 0, makes this a branch. The code ends up at that JMP if the
	// formula's truth is Sense.
	Jump  int
	Sense bool
}

// Formula is an expression that has no effects.
type Formula struct {
	// Operator is one of Lua's, or "negate", or "[]" for indexing. A call of one of
	// the builtins has its name. The rest
	// have no operands: "constant", "register", "upvalue" and "global".
	Operator string
	Operands []*Formula
	Value    lua.LValue // A constant, or the name of a global.
	Slot     int        // Of a register or an upvalue.
}

// builtins are the functions that a formula can call, with the number of their
// arguments. Globals are read-only, so these names mean Lua's own functions or nothing.
// They save 15% on bucket and 56% on checksum.
var builtins = map[string]int{
	"tonumber": 1, "tostring": 1, "type": 1,
	"math.abs": 1, "math.ceil": 1, "math.floor": 1, "math.sqrt": 1, "math.exp": 1, "math.log": 1, "math.sin": 1, "math.cos": 1,
	"math.tan": 1, "math.asin": 1, "math.acos": 1, "math.atan": 1, "math.rad": 1, "math.deg": 1, "math.log10": 1,
	"math.atan2": 2, "math.fmod": 2, "math.pow": 2, "math.max": twoOrMore, "math.min": twoOrMore,
	"bit.bnot": 1, "bit.tobit": 1, "bit.lshift": 2, "bit.rshift": 2, "bit.arshift": 2, "bit.rol": 2, "bit.ror": 2,
	"bit.band": twoOrMore, "bit.bor": twoOrMore, "bit.bxor": twoOrMore,
}

// twoOrMore marks a builtin for which f(a, b, c) is f(f(a, b), c).
const twoOrMore = -1

// maxFormulaDepth keeps the time to look for formulas linear.
const maxFormulaDepth = 12

// MaxFormulaParts is the most operands that ".." has in a formula.
const MaxFormulaParts = 8

func (g *generator) wantsShortcuts() bool { return !g.bypassed && g.termsLeft > 0 }

// formula returns e as a formula, or nil. So do operandFormula and operation.
func (g *generator) formula(e expression, depth int) *Formula {
	if !g.wantsShortcuts() || depth == maxFormulaDepth {
		return nil
	}
	of := func(operator string, operands ...expression) *Formula {
		formulas := make([]*Formula, len(operands))
		for i, operand := range operands {
			if formulas[i] = g.formula(operand, depth+1); formulas[i] == nil {
				return nil
			}
		}
		return &Formula{Operator: operator, Operands: formulas}
	}
	switch e := e.(type) {
	case *constant:
		return &Formula{Operator: "constant", Value: e.value}
	case *variable:
		if e.owner == g.source {
			return g.operandFormula(e.register)
		}
		return &Formula{Operator: "upvalue", Slot: g.upvalue(e)}
	case *global:
		return &Formula{Operator: "global", Value: lua.LString(e.name)}
	case *index:
		return of("[]", e.object, e.key)
	case *call:
		switch name, n := e.builtin(), len(e.arguments); {
		case name == "":
		case n == builtins[name], n == 2 && builtins[name] == twoOrMore:
			return of(name, e.arguments...)
		case n > 2 && builtins[name] == twoOrMore:
			return of(name, &call{callee: e.callee, arguments: e.arguments[:n-1]}, e.arguments[n-1])
		}
	case *unary:
		if e.operator == "-" {
			return of("negate", e.operand)
		}
		return of(e.operator, e.operand)
	case *binary:
		if e.operator != ".." {
			return of(e.operator, e.left, e.right)
		}
		if parts := e.parts(); len(parts) <= MaxFormulaParts {
			return of("..", parts...)
		}
	}
	return nil
}

// operandFormula is the formula for an operand of an instruction.
func (g *generator) operandFormula(operand int) *Formula {
	switch {
	case !g.wantsShortcuts():
		return nil
	case operand >= ConstantBit:
		return &Formula{Operator: "constant", Value: g.Constants[operand-ConstantBit]}
	}
	return &Formula{Operator: "register", Slot: operand}
}

func (g *generator) operation(operator string, operands ...*Formula) *Formula {
	if slices.Contains(operands, nil) {
		return nil
	}
	return &Formula{Operator: operator, Operands: operands}
}

// load generates code that puts a value in target. f is that value, or nil.
func (g *generator) load(target int, f *Formula, tick bool, generate func()) {
	if c, ok := g.bypass(f, tick, generate); ok {
		c.Register = target
		g.Shortcuts = append(g.Shortcuts, c)
	}
}

// branch generates code as jumpIf does. f is the condition, or nil.
func (g *generator) branch(f *Formula, sense, tick bool, generate func() jumps) (taken jumps) {
	if c, ok := g.bypass(f, tick, func() { taken = generate() }); ok && len(taken) > 0 {
		c.Jump, c.Sense = taken[0], sense
		if c.Jump > c.Start { // Otherwise the code is only that jump.
			g.Shortcuts = append(g.Shortcuts, c)
		}
	}
	return taken
}

// bypass generates code, and returns a shortcut past it if there is a formula.
// Without a tick, the code must not start with an operator.
func (g *generator) bypass(f *Formula, tick bool, generate func()) (c Shortcut, ok bool) {
	if f == nil {
		generate()
		return c, false
	}
	start := len(g.Code)
	if tick {
		g.trap(Tick)
	}
	g.bypassed = true
	generate()
	g.bypassed = false
	if tick {
		g.Lines[start] = g.line // For a run that is stopped there.
	}
	g.addFormula(f)
	return Shortcut{Start: start, End: len(g.Code), Formula: f}, true
}

// addFormula counts the terms of f, and gives it the very constants that the code has: a zero
// of the same sign, and the chunk's one copy of a string.
func (g *generator) addFormula(f *Formula) {
	g.termsLeft--
	if _, isText := f.Value.(lua.LString); isText || f.Value == lua.LNumber(0) {
		f.Value = g.Constants[g.slot(f.Value)]
	}
	for _, operand := range f.Operands {
		g.addFormula(operand)
	}
}
