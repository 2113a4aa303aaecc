package compile

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

type loop struct {
	outerLocals int
	breaks      jumps
}

func (g *generator) statements(body []statement) {
	for _, s := range body {
		g.statement(s)
	}
}

// block generates body in a scope that starts with the given variables.
func (g *generator) block(body []statement, variables ...*variable) {
	outer, free := len(g.locals), g.free
	g.declare(variables...)
	g.statements(body)
	g.closeUpvalues(outer)
	g.locals, g.free = g.locals[:outer], free
}

// closeUpvalues detaches the closures that captured any but the first outer locals.
func (g *generator) closeUpvalues(outer int) {
	for _, v := range g.locals[outer:] {
		if v.captured {
			g.emit(lua.OP_CLOSE, v.register, 0, 0)
			return
		}
	}
}

func (g *generator) statement(s statement) {
	free := g.free
	switch s := s.(type) {
	case *declaration:
		s.variables[0].register = free // A local function can capture itself.
		g.pushExactly(s.values, len(s.variables))
		for i := range min(len(s.values), len(s.variables)) {
			s.variables[i].initial = s.values[i]
		}
		g.free = free
		g.declare(s.variables...)
		return
	case *call:
		g.call(s, lua.OP_CALL, 0)
	case *assignment:
		g.assignment(s)
	case *doBlock:
		g.block(s.body)
	case *ifChain:
		g.conditionally(func() { g.ifChain(s) })
	case *whileLoop:
		g.inLoop(func() { g.whileLoop(s) })
	case *repeatLoop:
		g.inLoop(func() { g.repeatLoop(s) })
	case *numericFor:
		g.inLoop(func() { g.numericFor(s) })
	case *genericFor:
		g.inLoop(func() { g.genericFor(s) })
	case *returnValues:
		g.returnValues(s.values)
	case *breakLoop:
		g.closeUpvalues(g.loop.outerLocals)
		g.loop.breaks = append(g.loop.breaks, g.jump()...)
	}
	g.free = free
}

func (g *generator) ifChain(s *ifChain) {
	var done jumps
	for i, b := range s.branches {
		skip := g.jumpIf(b.condition, false)
		g.block(b.body)
		if i < len(s.branches)-1 || s.otherwise != nil {
			done = append(done, g.jump()...)
		}
		g.patchToHere(skip)
	}
	g.block(s.otherwise)
	g.patchToHere(done)
}

func (g *generator) inLoop(generate func()) {
	outer := g.loop
	g.loop = &loop{outerLocals: len(g.locals)}
	g.conditionally(generate)
	g.patchToHere(g.loop.breaks)
	g.loop = outer
}

// startIteration returns the target of a loop's jump back.
func (g *generator) startIteration() int {
	g.ticked = false
	return len(g.Code)
}

// endIteration sees that every iteration ticks.
func (g *generator) endIteration(line int) {
	if !g.ticked {
		g.line = line
		g.trap(Tick)
	}
}

func (g *generator) whileLoop(s *whileLoop) {
	start := g.startIteration()
	done := g.jumpIf(s.condition, false)
	g.block(s.body)
	g.endIteration(s.line)
	g.patch(g.jump(), start)
	g.patchToHere(done)
}

func (g *generator) repeatLoop(s *repeatLoop) {
	outer, start := len(g.locals), g.startIteration()
	g.statements(s.body)
	done := g.jumpIf(s.condition, true)
	g.closeUpvalues(outer)
	g.endIteration(s.line)
	g.patch(g.jump(), start)
	g.patchToHere(done)
	g.closeUpvalues(outer)
	g.locals = g.locals[:outer]
}

func (g *generator) numericFor(s *numericFor) {
	base := g.free
	for _, bound := range s.bounds {
		g.push(bound)
	}
	if g.line = s.line; slices.ContainsFunc(s.bounds, mayBeNonNumber) {
		g.operate(ForBounds, base, 0, 0)
	}
	enter := g.jumpWith(lua.OP_FORPREP, base)
	start := g.startIteration()
	g.block(s.body, s.variable)
	g.endIteration(s.line)
	g.patchToHere(enter)
	g.patch(g.jumpWith(lua.OP_FORLOOP, base), start)
}

func mayBeNonNumber(e expression) bool {
	if u, ok := e.(*unary); ok && u.operator == "#" {
		return false
	}
	_, isNumber := constantOf[lua.LNumber](e)
	return !isNumber
}

func (g *generator) genericFor(s *genericFor) {
	base := g.free
	g.pushExactly(s.values, forState)
	enter := g.jump()
	start := g.startIteration()
	g.block(s.body, s.variables...)
	g.patchToHere(enter)
	g.line = s.line
	g.reserve(forState) // The VM copies the state there to make the call.
	g.trap(Iterate)
	g.emit(lua.OP_TFORLOOP, base, 0, len(s.variables))
	g.nameAs(base, "local", "(for generator)")
	g.patch(g.jump(), start)
}

func (g *generator) returnValues(values []expression) {
	if len(values) == 1 {
		if c, ok := values[0].(*call); ok && spreads(c) {
			g.call(c, lua.OP_TAILCALL, allValues)
			g.emit(lua.OP_RETURN, g.free, allValues+1, 0) // For when Call has run a Go function.
			return
		}
		if register, ok := g.localRegister(values[0]); ok {
			g.emit(lua.OP_RETURN, register, 2, 0)
			return
		}
	}
	base := g.free
	g.emit(lua.OP_RETURN, base, g.pushAll(values)+1, 0)
}

// place is the target of an assignment, with its table and key evaluated.
type place struct {
	target      expression
	object, key int
}

// assignment evaluates from left to right and then assigns from right to left,
// as Lua 5.1 does.
func (g *generator) assignment(s *assignment) {
	places := make([]place, len(s.targets))
	for i, target := range s.targets {
		places[i].target = target
		if in, ok := target.(*index); ok {
			places[i].object = g.stable(in.object, s.targets, g.register)
			places[i].key = g.stable(in.key, s.targets, g.operand)
		}
	}
	values := s.values
	var last expression // Goes straight to its place.
	if len(values) == len(places) {
		values, last = values[:len(values)-1], values[len(values)-1]
	}
	base := g.free
	if last == nil {
		g.pushExactly(values, len(places))
	} else {
		for _, value := range values {
			g.push(value)
		}
		final := places[len(values)]
		places = places[:len(values)]
		if register, ok := g.localRegister(final.target); ok {
			g.evaluate(last, register)
		} else {
			g.store(final, g.operand(last), s.line)
		}
	}
	for i, p := range slices.Backward(places) {
		g.store(p, base+i, s.line)
	}
}

// stable evaluates e with the given method, or copies it if it is a local that
// the same statement assigns to.
func (g *generator) stable(e expression, targets []expression, evaluate func(expression) int) int {
	if slices.Contains(targets, e) {
		return g.push(e)
	}
	return evaluate(e)
}

func (g *generator) store(p place, value, line int) {
	g.line = line
	switch target := p.target.(type) {
	case *index:
		g.operate(SetTable, p.object, p.key, value)
		g.name(p.object, target.object)
	case *global:
		g.operate(SetGlobal, 0, g.operand(text(target.name)), value)
	case *variable:
		if target.owner == g.source {
			g.move(target.register, value)
			return
		}
		g.operate(SetUpvalue, 0, g.upvalue(target), value)
		g.name(0, target)
	}
}
