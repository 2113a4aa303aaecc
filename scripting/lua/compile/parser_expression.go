package compile

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/luanum"
)

const unaryPriority = 8

// priorities returns how tightly an operator binds on each side, or zeros.
func priorities(operator string) (left, right int) {
	switch operator {
	case "or":
		return 1, 1
	case "and":
		return 2, 2
	case "<", "<=", ">", ">=", "==", "~=":
		return 3, 3
	case "..":
		return 5, 4
	case "+", "-":
		return 6, 6
	case "*", "/", "%":
		return 7, 7
	case "^":
		return 10, 9
	}
	return 0, 0
}

func number(f float64) expression { return &constant{lua.LNumber(f)} }
func text(s string) expression    { return &constant{lua.LString(s)} }

func (p *parser) expressions() (list []expression) {
	for {
		e := p.expression()
		if list = append(list, e); !p.accept(",") {
			return list
		}
		p.settle(e)
	}
}

func (p *parser) expression() expression { return p.operation(0) }

// settle moves a variable's read to the line of the token just passed. Lua 5.1
// emits the read only once it has seen how the value is used.
func (p *parser) settle(e expression) {
	switch e := e.(type) {
	case *global:
		e.line = p.lastLine
	case *index:
		e.line = p.lastLine
	}
}

// operation parses operators that bind more tightly than floor.
func (p *parser) operation(floor int) expression {
	p.descend()
	var e expression
	if operator := p.token.kind; p.accept("not") || p.accept("-") || p.accept("#") {
		e = p.operation(unaryPriority)
		if n, ok := constantOf[lua.LNumber](e); ok && operator == "-" {
			e = number(-float64(n))
		} else {
			e = &unary{operator, e, p.lastLine}
		}
	} else {
		e = p.simple()
	}
	for {
		operator := p.token.kind
		left, right := priorities(operator)
		if left <= floor {
			p.depth--
			return e
		}
		p.advance()
		p.settle(e)
		operand := p.operation(right)
		e = fold(&binary{operator, e, operand, p.lastLine})
	}
}

// fold computes arithmetic on two numbers, and drops a constant that "and" or
// "or" passes over, where Lua 5.1 does.
func fold(e *binary) expression {
	if c, ok := e.left.(*constant); ok && e.isLogical() {
		if lua.LVAsBool(c.value) == (e.operator == "and") && !isOpen(e.right) {
			return e.right
		}
	}
	a, ok := constantOf[lua.LNumber](e.left)
	b, both := constantOf[lua.LNumber](e.right)
	if !ok || !both || len(e.operator) > 1 || e.operator == "<" || e.operator == ">" || b == 0 && e.operator == "/" {
		return e
	}
	if result := luanum.Arithmetic(e.operator[0], float64(a), float64(b)); !math.IsNaN(result) {
		return number(result)
	}
	return e
}

func (p *parser) simple() expression {
	switch t := p.token; {
	case p.accept(tokenNumber):
		return number(t.number)
	case p.accept(tokenString):
		return text(t.value)
	case p.accept("nil"):
		return &constant{lua.LNil}
	case p.accept("true"), p.accept("false"):
		return &constant{lua.LBool(t.kind == "true")}
	case t.kind == "...":
		if !p.function.vararg {
			p.fail("cannot use '...' outside a vararg function")
		}
		p.function.usesVarargs = true
		p.advance()
		return &varargs{}
	case t.kind == "{":
		return p.constructor()
	case p.accept("function"):
		return p.functionBody(p.line, false)
	}
	e, _ := p.suffixed()
	return e
}

// suffixed parses a name or parenthesis, and the indexes and calls after it.
func (p *parser) suffixed() (e expression, assignable bool) {
	switch line := p.line; {
	case p.token.kind == tokenName:
		e, assignable = p.resolve(p.name()), true
	case p.accept("("):
		e = p.expression()
		p.expectClosing(")", "(", line)
		if p.settle(e); isOpen(e) {
			e = &single{e}
		}
	default:
		p.fail("unexpected symbol")
	}
	for {
		switch kind := p.token.kind; {
		case p.accept("."):
			e, assignable = p.namedField(e), true
		case p.accept("["):
			key := p.expression()
			p.expect("]")
			e, assignable = &index{e, key, p.lastLine}, true
		case p.accept(":"):
			method := p.name()
			p.settle(e)
			e, assignable = p.call(e, method), false
		case kind == "(" || kind == "{" || kind == tokenString:
			p.noteCall(e)
			e, assignable = p.call(e, ""), false
		default:
			return e, assignable
		}
	}
}

func (p *parser) namedField(object expression) expression {
	key := text(p.name())
	return &index{object, key, p.lastLine}
}

func (p *parser) call(callee expression, method string) expression {
	c := &call{callee: callee, method: method, selfLine: p.lastLine, line: p.line}
	switch p.token.kind {
	case tokenString, "{":
		c.arguments = []expression{p.simple()}
	case "(":
		if p.line != p.lastLine {
			p.fail("ambiguous syntax (function call x new statement)")
		}
		if p.advance(); p.token.kind != ")" {
			c.arguments = p.expressions()
		}
		p.expectClosing(")", "(", c.line)
		if len(c.arguments) > 0 {
			p.settle(c.arguments[len(c.arguments)-1])
		}
	default:
		p.fail("function arguments expected")
	}
	return c
}

func (p *parser) constructor() expression {
	line, c := p.line, &constructor{}
	p.expect("{")
	for more := true; more && p.token.kind != "}"; {
		var f field
		if p.token.kind == tokenName {
			p.ahead = p.scan()
		}
		if p.ahead.kind == "=" {
			f.key = text(p.name())
			p.advance()
		} else if p.accept("[") {
			f.key = p.expression()
			p.expect("]")
			p.expect("=")
		}
		f.value = p.expression()
		f.line = p.lastLine
		c.fields = append(c.fields, f)
		more = p.accept(",") || p.accept(";")
	}
	p.expectClosing("}", "{", line)
	if n := len(c.fields); n > 0 && c.fields[n-1].key == nil {
		p.settle(c.fields[n-1].value)
	}
	return c
}

func (p *parser) functionBody(line int, isMethod bool) *function {
	f := &function{parent: p.function, line: line}
	p.function = f
	p.expect("(")
	if isMethod {
		p.reveal(p.newVariable("self", 0))
	}
	for more := p.token.kind != ")"; more; more = !f.vararg && p.accept(",") {
		switch {
		case p.token.kind == tokenName:
			p.reveal(p.newVariable(p.name(), 0))
		case p.accept("..."):
			f.vararg, f.arg = true, p.newVariable("arg", 0)
		default:
			p.fail("<name> or '...' expected")
		}
	}
	f.parameters = f.scope
	if f.vararg {
		p.reveal(f.arg)
	}
	p.expect(")")
	f.body = p.statements()
	p.expectClosing("end", "function", line)
	p.function = f.parent
	return f
}
