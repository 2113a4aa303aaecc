package compile

import (
	lua "github.com/yuin/gopher-lua"
)

func (g *generator) unary(e *unary, target int) {
	operand := g.register(e.operand)
	g.line = e.line
	switch e.operator {
	case "not":
		g.load(target, g.operation("not", g.operandFormula(operand)), false, func() { g.emit(lua.OP_NOT, target, operand, 0) })
		return
	case "-":
		g.emit(lua.OP_UNM, target, operand, 0)
	default:
		g.operate(Length, target, operand, 0)
	}
	g.name(operand, e.operand)
}

func (g *generator) binary(e *binary, target int) {
	switch e.operator {
	case "and", "or":
		if choice, ok := e.left.(*binary); ok && e.operator == "or" && choice.operator == "and" {
			g.choose(choice.left, choice.right, e.right, target)
			return
		}
		decided := g.test(g.push(e.left), e.operator == "or")
		g.free = target
		g.conditionally(func() { g.evaluate(e.right, target) })
		g.patchToHere(decided)
	case "..":
		g.concat(e, target)
	case "+", "-", "*", "/", "%", "^":
		g.arithmetic(e, target)
	default:
		holds := g.compare(e, true)
		g.evaluate(&constant{lua.LFalse}, target)
		done := g.jump()
		g.patchToHere(holds)
		g.evaluate(&constant{lua.LTrue}, target)
		g.patchToHere(done)
	}
}

// choose generates "condition and first or second", which needs no value of the condition.
func (g *generator) choose(condition, first, second expression, target int) {
	otherwise := g.jumpIf(condition, false)
	g.conditionally(func() { g.evaluate(first, target) })
	var chosen jumps
	if c, ok := first.(*constant); ok && lua.LVAsBool(c.value) {
		chosen = g.jump()
	} else {
		chosen = g.test(target, true)
	}
	g.patchToHere(otherwise)
	g.conditionally(func() { g.evaluate(second, target) })
	g.patchToHere(chosen)
	g.Registers = max(g.Registers, target+1)
}

func (g *generator) concat(e *binary, target int) {
	parts := e.parts()
	first := g.free
	for _, part := range parts {
		g.push(part)
	}
	g.line = e.line
	g.operate(Concat, target, first, g.free-1)
	for i, part := range parts {
		g.name(first+i, part)
	}
}

var (
	arithmeticOpcodes   = map[string]int{"+": lua.OP_ADD, "-": lua.OP_SUB, "*": lua.OP_MUL, "/": lua.OP_DIV}
	arithmeticOperators = map[string]Operator{"%": Modulo, "^": Power}
)

func (g *generator) arithmetic(e *binary, target int) {
	left := g.operand(e.left)
	right := g.operand(e.right)
	g.line = e.line
	_, native := arithmeticOpcodes[e.operator]
	g.load(target, g.operation(e.operator, g.operandFormula(left), g.operandFormula(right)), !native, func() { g.compute(e, target, left, right) })
}

func (g *generator) compute(e *binary, target, left, right int) {
	opcode, native := arithmeticOpcodes[e.operator]
	result, signed := target, native && mayGiveNegativeZero(e)
	if signed && (target == left || target == right) {
		result = g.reserve(1) // SignZero reads the operands again.
	}
	if native {
		g.emit(opcode, result, left, right)
	} else {
		g.operate(arithmeticOperators[e.operator], result, left, right)
	}
	g.name(left, e.left)
	g.name(right, e.right)
	if signed {
		g.emit(lua.OP_EQ, 1, result, zeroSlot|ConstantBit) // Skips the operator for any other result.
		g.conditionally(func() { g.trap(SignZero) })
	}
	if result != target {
		g.emit(lua.OP_MOVE, target, result, 0)
	}
}

// mayGiveNegativeZero reports whether e can make -0 of operands that are not -0.
func mayGiveNegativeZero(e *binary) bool {
	left, _ := constantOf[lua.LNumber](e.left)
	right, _ := constantOf[lua.LNumber](e.right)
	return (e.operator == "*" || e.operator == "/") && left <= 0 && right <= 0
}

// jumpIf generates a test of e. It returns the jumps that are taken if e's
// truth is sense; otherwise control falls through.
func (g *generator) jumpIf(e expression, sense bool) jumps {
	g.descend()
	defer func(free int) { g.free, g.depth = free, g.depth-1 }(g.free)
	return g.branch(g.formula(e, 0), sense, !isCheap(e), func() jumps { return g.jumpIfDirectly(e, sense) })
}

func (g *generator) jumpIfDirectly(e expression, sense bool) jumps {
	switch e := e.(type) {
	case *constant:
		if lua.LVAsBool(e.value) == sense {
			return g.jump()
		}
		return nil
	case *unary:
		if e.operator == "not" {
			return g.jumpIf(e.operand, !sense)
		}
	case *binary:
		switch e.operator {
		case "and", "or":
			return g.jumpIfLogical(e, sense)
		case "==", "~=", "<", "<=", ">", ">=":
			return g.compare(e, sense)
		}
	}
	return g.test(g.register(e), sense)
}

// test is jumpIf for the value in a register.
func (g *generator) test(register int, sense bool) jumps {
	return g.branch(g.operandFormula(register), sense, false, func() jumps {
		g.emit(lua.OP_TEST, register, 0, flag(sense))
		return g.jump()
	})
}

func (g *generator) jumpIfLogical(e *binary, sense bool) (taken jumps) {
	decisive := e.operator == "or" // The truth of the left side that settles the whole.
	settled := g.jumpIf(e.left, decisive)
	g.conditionally(func() { taken = g.jumpIf(e.right, sense) })
	if decisive == sense {
		return append(settled, taken...)
	}
	g.patchToHere(settled)
	return taken
}

func (g *generator) compare(e *binary, sense bool) jumps {
	left := g.operand(e.left)
	right := g.operand(e.right)
	return g.branch(g.operation(e.operator, g.operandFormula(left), g.operandFormula(right)), sense, false, func() jumps {
		return g.compareOperands(e, left, right, sense)
	})
}

func (g *generator) compareOperands(e *binary, left, right int, sense bool) jumps {
	if e.operator[0] == '>' {
		left, right = right, left
	}
	opcode := lua.OP_EQ
	switch e.operator {
	case "~=":
		sense = !sense
	case "<", ">":
		opcode = lua.OP_LT
	case "<=", ">=":
		opcode = lua.OP_LE
	}
	g.line = e.line
	g.emit(opcode, flag(sense), left, right)
	return g.jump()
}
