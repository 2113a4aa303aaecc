package compile

import (
	lua "github.com/yuin/gopher-lua"
)

// allValues is the count of an open list. The VM's operands hold counts plus one.
const allValues = -1

// push evaluates e into a new register.
func (g *generator) push(e expression) int {
	g.evaluate(e, g.free)
	return g.reserve(1)
}

// register returns a register that holds e: a local's own, or a new one.
func (g *generator) register(e expression) int {
	if register, ok := g.localRegister(e); ok {
		return register
	}
	return g.push(e)
}

// operand is register, except that it may return a constant.
func (g *generator) operand(e expression) int {
	if c, ok := e.(*constant); ok {
		if slot := g.slot(c.value); slot < ConstantBit {
			return slot | ConstantBit
		}
	}
	return g.register(e)
}

// pushAll pushes a list and returns its length, or allValues if it is open.
func (g *generator) pushAll(list []expression) int {
	for i, e := range list {
		if i == len(list)-1 && spreads(e) {
			g.spread(e, allValues)
			return allValues
		}
		g.push(e)
	}
	return len(list)
}

// pushExactly evaluates a whole list and leaves n values of it, padded with nil.
func (g *generator) pushExactly(list []expression, n int) {
	end := g.free + n
	for i, e := range list {
		if i == len(list)-1 && spreads(e) {
			count := max(end-g.free, 0)
			g.spread(e, count)
			g.reserve(count)
		} else {
			g.push(e)
		}
	}
	for g.free < end {
		g.push(&constant{lua.LNil})
	}
	g.free = end
}

// spread puts count values of a call or ... at free, without reserving them.
func (g *generator) spread(e expression, count int) {
	if c, ok := e.(*call); ok {
		g.call(c, lua.OP_CALL, count)
	} else {
		g.emit(lua.OP_VARARG, g.free, count+1, 0)
	}
}

// call always passes through the Call operator, so any recursion ticks.
func (g *generator) call(c *call, opcode, results int) {
	base := g.free
	if _, ok := c.callee.(*variable); ok && g.wantsShortcuts() {
		g.trap(Tick) // So that the callee and the first arguments load by shortcuts.
	}
	if c.method != "" {
		g.method(c, base)
	} else {
		g.push(c.callee)
	}
	arguments := g.pushAll(c.arguments)
	if arguments != allValues {
		arguments = g.free - base - 1
	}
	g.trap(Call)
	g.line, g.free = c.line, base
	g.emit(opcode, base, arguments+1, results+1)
	if c.method != "" {
		g.nameAs(base, "method", c.method)
	} else {
		g.name(base, c.callee)
	}
}

// method puts the method that c calls at base, and the object after it.
func (g *generator) method(c *call, base int) {
	object := g.register(c.callee)
	g.free = base
	g.move(g.reserve(2)+1, object)
	name := text(c.method)
	g.load(base, g.operation("[]", g.operandFormula(object), g.formula(name, 0)), true, func() {
		key := g.operand(name)
		g.line = c.selfLine
		g.operate(GetTable, base, object, key)
		g.name(object, c.callee)
	})
	g.free = base + 2
}

func (g *generator) move(target, register int) {
	g.load(target, g.operandFormula(register), false, func() { g.emit(lua.OP_MOVE, target, register, 0) })
}

// evaluate puts e in target, which is a local or free. A local changes only
// once all of e has been computed.
func (g *generator) evaluate(e expression, target int) {
	g.descend()
	free := g.free
	g.load(target, g.formula(e, 0), !isCheap(e), func() {
		if target != free && buildsInPlace(e) {
			g.move(target, g.push(e))
		} else {
			g.evaluateDirectly(e, target)
		}
	})
	g.free = free
	g.depth--
}

// buildsInPlace reports whether e needs its target to be the free register.
func buildsInPlace(e expression) bool {
	switch e := e.(type) {
	case *call, *varargs, *single, *constructor:
		return true
	case *binary:
		return e.isLogical()
	}
	return false
}

func (g *generator) evaluateDirectly(e expression, target int) {
	switch e := e.(type) {
	case *constant:
		g.emit(lua.OP_LOADK, target, g.slot(e.value), 0)
	case *variable:
		if e.owner == g.source {
			g.emit(lua.OP_MOVE, target, e.register, 0)
		} else {
			g.emit(lua.OP_GETUPVAL, target, g.upvalue(e), 0)
		}
	case *global:
		g.line = e.line
		g.emit(lua.OP_GETGLOBAL, target, g.slot(lua.LString(e.name)), 0)
	case *index:
		g.index(e, target)
	case *call, *varargs:
		g.spread(e, 1)
	case *single:
		g.spread(e.inner, 1)
	case *function:
		g.closure(e, target)
	case *constructor:
		g.constructor(e)
	case *unary:
		g.unary(e, target)
	case *binary:
		g.binary(e, target)
	}
}

func (g *generator) index(e *index, target int) {
	object := g.register(e.object)
	key := g.operand(e.key)
	g.line = e.line
	g.operate(GetTable, target, object, key)
	g.name(object, e.object)
}

func (g *generator) closure(f *function, target int) {
	if len(g.Children) > maxBx {
		fail(f.line, "constant table overflow")
	}
	g.trap(Closure)
	g.emit(lua.OP_CLOSURE, target, len(g.Children), 0)
	g.Children = append(g.Children, generate(f, g.depth, g.chunk))
	for _, v := range f.upvalues {
		if v.owner == g.source {
			g.emit(lua.OP_MOVE, 0, v.register, 0)
		} else {
			g.emit(lua.OP_GETUPVAL, 0, g.upvalue(v), 0)
		}
	}
}

func (g *generator) constructor(c *constructor) {
	items, fields := 0, c.fields
	var open expression
	if n := len(fields) - 1; n >= 0 && fields[n].key == nil && isOpen(fields[n].value) {
		fields, open = fields[:n], fields[n].value
	}
	for _, f := range fields {
		items += flag(f.key == nil)
	}
	table := g.reserve(1)
	if items == len(fields) && 0 < len(c.fields) && items < lua.FieldsPerFlush {
		values := make([]expression, len(c.fields))
		for i, f := range c.fields {
			values[i] = f.value
		}
		g.operate(NewList, table, g.pushAll(values)+1, encodeSize(items))
		return
	}
	g.operate(NewTable, table, encodeSize(items), encodeSize(len(fields)-items))
	batch := 1
	for _, f := range fields {
		if f.key == nil {
			if g.push(f.value)-table == lua.FieldsPerFlush {
				g.setList(table, lua.FieldsPerFlush, batch)
				batch++
			}
			continue
		}
		free := g.free
		key := g.operand(f.key)
		value := g.operand(f.value)
		g.line = f.line
		g.operate(SetTable, table, key, value)
		g.free = free
	}
	if open != nil {
		g.spread(open, allValues)
		g.setList(table, 0, batch)
		g.operate(Extended, table, 0, 0)
	} else if pending := g.free - table - 1; pending > 0 {
		g.setList(table, pending, batch)
	}
}

// setList moves count values, or for 0 all, from the registers above table into it.
func (g *generator) setList(table, count, batch int) {
	if batch < 2*ConstantBit {
		g.emit(lua.OP_SETLIST, table, count, batch)
	} else {
		g.emit(lua.OP_SETLIST, table, count, 0)
		g.emit(0, 0, batch, 0)
	}
	g.free = table + 1
}
