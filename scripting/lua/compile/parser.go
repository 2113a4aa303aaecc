package compile

import (
	"fmt"
	"slices"
)

// Lua 5.1's limits.
const (
	maxLocals       = 200
	maxUpvalues     = 60
	maxSyntaxLevels = 200
)

// maxTokens bounds the memory that compiling takes to some hundreds of megabytes.
const maxTokens = 4 << 20

const tooDeep = "chunk has too many syntax levels"

type parser struct {
	lexer
	token    token
	ahead    token // The token after it, if it has a kind.
	lastLine int   // The line of the token before it.
	tokens   int
	depth    int
	function *function
	// onGlobal, unless nil, is told of each mention of a global.
	onGlobal func(GlobalUse)
}

func parse(source string, onGlobal func(GlobalUse)) *function {
	main := &function{vararg: true}
	p := &parser{lexer: lexer{source: source, line: 1}, function: main, onGlobal: onGlobal}
	p.advance()
	main.body = p.statements()
	p.expect(tokenEOF)
	return main
}

func (p *parser) advance() {
	if p.tokens++; p.tokens > maxTokens {
		fail(p.line, fmt.Sprintf("chunk has more than %d tokens", maxTokens))
	}
	p.lastLine = p.line
	if p.token, p.ahead = p.ahead, (token{}); p.token.kind == "" {
		p.token = p.scan()
	}
}

func (p *parser) fail(message string) { p.failNear(message, p.token.text) }

func (p *parser) accept(kind string) bool {
	found := p.token.kind == kind
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.fail("'" + kind + "' expected")
	}
}

func (p *parser) expectClosing(closing, opening string, line int) {
	if p.token.kind != closing && line != p.line {
		p.fail(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", closing, opening, line))
	}
	p.expect(closing)
}

func (p *parser) name() string {
	name := p.token.text
	p.expect(tokenName)
	return name
}

func (p *parser) descend() {
	if p.depth++; p.depth > maxSyntaxLevels {
		fail(p.line, tooDeep)
	}
}

func (p *parser) checkLimit(f *function, count, limit int, what string) {
	if count <= limit {
		return
	}
	who := "main function"
	if f.parent != nil {
		who = fmt.Sprintf("function at line %d", f.line)
	}
	fail(p.line, fmt.Sprintf("%s has more than %d %s", who, limit, what))
}

// newVariable makes a local that is not yet visible, and neither are the
// pending ones before it.
func (p *parser) newVariable(name string, pending int) *variable {
	p.checkLimit(p.function, len(p.function.scope)+pending+1, maxLocals, "local variables")
	return &variable{name: name, owner: p.function}
}

func (p *parser) reveal(variables ...*variable) {
	p.function.scope = append(p.function.scope, variables...)
}

func (p *parser) resolve(name string) expression {
	for owner := p.function; owner != nil; owner = owner.parent {
		for _, v := range slices.Backward(owner.scope) {
			if v.name == name {
				v.used = true
				p.capture(p.function, v)
				return v
			}
		}
	}
	if p.onGlobal != nil {
		p.onGlobal(GlobalUse{Name: name, Line: p.lastLine})
	}
	return &global{name: name, line: p.lastLine}
}

func (p *parser) capture(f *function, v *variable) {
	if f == v.owner || slices.Contains(f.upvalues, v) {
		return
	}
	p.capture(f.parent, v)
	v.captured = true
	f.upvalues = append(f.upvalues, v)
	p.checkLimit(f, len(f.upvalues), maxUpvalues, "upvalues")
}

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case "else", "elseif", "end", "until", tokenEOF:
		return true
	}
	return false
}

// statements parses to the end of a block, and leaves its locals visible.
func (p *parser) statements() (body []statement) {
	p.descend()
	for last := false; !last && !p.atBlockEnd(); p.accept(";") {
		last = p.token.kind == "return" || p.token.kind == "break"
		body = append(body, p.statement())
	}
	p.depth--
	return body
}

// block parses a block in which the given variables are visible.
func (p *parser) block(variables ...*variable) []statement {
	outer := p.function.scope
	p.reveal(variables...)
	body := p.statements()
	p.function.scope = outer
	return body
}

func (p *parser) statement() statement {
	line := p.line
	switch {
	case p.accept("if"):
		return p.ifChain(line)
	case p.accept("while"):
		loop := &whileLoop{condition: p.expression(), line: line}
		p.expect("do")
		loop.body = p.loopBody("while", line)
		return loop
	case p.accept("do"):
		body := p.block()
		p.expectClosing("end", "do", line)
		return &doBlock{body}
	case p.accept("for"):
		return p.forLoop(line)
	case p.accept("repeat"):
		return p.repeatLoop(line)
	case p.accept("function"):
		return p.functionStatement(line)
	case p.accept("local"):
		return p.declaration()
	case p.accept("return"):
		if p.atBlockEnd() || p.token.kind == ";" {
			return &returnValues{}
		}
		return &returnValues{p.expressions()}
	case p.accept("break"):
		if p.function.loops == 0 {
			p.fail("no loop to break")
		}
		return &breakLoop{}
	}
	return p.callOrAssignment()
}

func (p *parser) ifChain(line int) statement {
	chain := &ifChain{}
	for more := true; more; more = p.accept("elseif") {
		condition := p.expression()
		p.expect("then")
		chain.branches = append(chain.branches, branch{condition: condition, body: p.block()})
	}
	if p.accept("else") {
		chain.otherwise = p.block()
	}
	p.expectClosing("end", "if", line)
	return chain
}

func (p *parser) loopBody(keyword string, line int, variables ...*variable) []statement {
	p.function.loops++
	body := p.block(variables...)
	p.function.loops--
	p.expectClosing("end", keyword, line)
	return body
}

func (p *parser) repeatLoop(line int) statement {
	outer := p.function.scope
	p.function.loops++
	loop := &repeatLoop{body: p.statements(), line: line}
	p.function.loops--
	p.expectClosing("until", "repeat", line)
	loop.condition = p.expression()
	p.function.scope = outer
	return loop
}

// forState is how many hidden locals a for loop has.
const forState = 3

func (p *parser) forLoop(line int) statement {
	variables := []*variable{{}, {}, {}}
	variables = append(variables, p.newVariable(p.name(), forState))
	if p.accept("=") {
		loop := &numericFor{variable: variables[forState], bounds: []expression{p.expression(), nil, number(1)}}
		p.expect(",")
		loop.bounds[1] = p.expression()
		if p.accept(",") {
			loop.bounds[2] = p.expression()
		}
		p.expect("do")
		loop.line = p.lastLine
		loop.body = p.loopBody("for", line, variables...)
		return loop
	}
	if p.token.kind != "," && p.token.kind != "in" {
		p.fail("'=' or 'in' expected")
	}
	for p.accept(",") {
		variables = append(variables, p.newVariable(p.name(), len(variables)))
	}
	p.expect("in")
	loop := &genericFor{variables: variables[forState:], line: p.line}
	loop.values = p.expressions()
	p.expect("do")
	loop.body = p.loopBody("for", line, variables...)
	return loop
}

func (p *parser) functionStatement(line int) statement {
	target := p.resolve(p.name())
	for p.accept(".") {
		target = p.namedField(target)
	}
	isMethod := p.accept(":")
	if isMethod {
		target = p.namedField(target)
	}
	p.noteAssigned(target)
	return &assignment{[]expression{target}, []expression{p.functionBody(line, isMethod)}, line}
}

func (p *parser) declaration() statement {
	d := &declaration{}
	if p.accept("function") {
		d.variables = append(d.variables, p.newVariable(p.name(), 0))
		p.reveal(d.variables...)
		d.values = append(d.values, p.functionBody(p.line, false))
		return d
	}
	for more := true; more; more = p.accept(",") {
		d.variables = append(d.variables, p.newVariable(p.name(), len(d.variables)))
	}
	if p.accept("=") {
		d.values = p.expressions()
	}
	p.reveal(d.variables...)
	return d
}

func (p *parser) callOrAssignment() statement {
	target, assignable := p.suffixed()
	if c, ok := target.(*call); ok {
		return c
	}
	a := &assignment{}
	for {
		if !assignable {
			p.fail("syntax error")
		}
		p.noteAssigned(target)
		a.targets = append(a.targets, target)
		if !p.accept(",") {
			break
		}
		target, assignable = p.suffixed()
		p.checkLimit(p.function, len(a.targets), maxSyntaxLevels-p.depth, "variables in assignment")
	}
	p.expect("=")
	a.values = p.expressions()
	a.line = p.lastLine
	return a
}

func (p *parser) noteAssigned(target expression) {
	if v, ok := target.(*variable); ok {
		v.assigned = true
		for f := p.function; f != v.owner; f = f.parent {
			f.assignsOuter = true
		}
	}
}
