package compile

import lua "github.com/yuin/gopher-lua"

// variable is a local. Its register is chosen when its declaration is generated.
type variable struct {
	name     string
	owner    *function
	used     bool
	captured bool
	assigned bool       // After its declaration.
	initial  expression // What its declaration gives it, or nil.
	register int
}

type function struct {
	parent       *function
	line         int // 0 for the main function.
	parameters   []*variable
	upvalues     []*variable
	arg          *variable // The implicit local of a vararg function.
	body         []statement
	vararg       bool
	usesVarargs  bool
	assignsOuter bool

	scope []*variable // While parsing: the visible locals.
	loops int         // While parsing: how many loops are open.
}

// An expression is a pointer to one of the types below. Their lines are those
// that Lua 5.1 gives to errors, which is mostly where the expression ends.
type expression any

type (
	constant struct{ value lua.LValue }
	varargs  struct{}
	// single is a call or ... in parentheses.
	single struct{ inner expression }
	global struct {
		name string
		line int
	}
	index struct {
		object, key expression
		line        int
	}
	call struct {
		callee    expression // Or the object, if there is a method.
		method    string
		arguments []expression
		selfLine  int
		line      int
	}
	unary struct {
		operator string
		operand  expression
		line     int
	}
	binary struct {
		operator    string
		left, right expression
		line        int
	}
	constructor struct{ fields []field }
	// *variable and *function are expressions too.
)

// field is an entry of a constructor. A list item has no key.
type field struct {
	key, value expression
	line       int
}

// A statement is a *call or a pointer to one of the types below.
type statement any

type (
	declaration struct {
		variables []*variable
		values    []expression
	}
	assignment struct {
		targets, values []expression
		line            int
	}
	doBlock struct{ body []statement }
	ifChain struct {
		branches  []branch
		otherwise []statement
	}
	whileLoop  branch
	repeatLoop branch
	numericFor struct {
		variable *variable
		bounds   []expression // Start, limit and step.
		body     []statement
		line     int
	}
	genericFor struct {
		variables []*variable
		values    []expression
		body      []statement
		line      int
	}
	returnValues struct{ values []expression }
	breakLoop    struct{}
)

type branch struct {
	condition expression
	body      []statement
	line      int // Of a loop's first word.
}

func (e *binary) isLogical() bool { return e.operator == "and" || e.operator == "or" }

// isOpen reports whether e gives any number of values at the end of a list.
func isOpen(e expression) bool {
	switch e.(type) {
	case *call, *varargs:
		return true
	}
	return false
}

// isCheap reports whether the VM evaluates e in less time than it takes to leave the VM.
func isCheap(e expression) bool {
	if b, ok := e.(*binary); ok {
		_, slow := arithmeticOperators[b.operator]
		return !slow && b.operator != ".." && isAtom(b.left) && isAtom(b.right)
	}
	return isAtom(e)
}

func isAtom(e expression) bool {
	switch e.(type) {
	case *constant, *variable:
		return true
	}
	return false
}

// constantOf returns the value of e if it is a constant of type T.
func constantOf[T lua.LValue](e expression) (value T, ok bool) {
	if c, isConstant := e.(*constant); isConstant {
		value, ok = c.value.(T)
	}
	return value, ok
}

// unalias returns the initial value of e, if e is a local that keeps it.
func unalias(e expression) expression {
	if v, ok := e.(*variable); ok && !v.assigned && v.initial != nil {
		return v.initial
	}
	return e
}

// builtin returns the name of the function that c calls, if that is one of builtins. It
// sees through a declaration such as "local floor = math.floor", which saves 41% on geometry.
func (c *call) builtin() (name string) {
	switch callee := unalias(c.callee).(type) {
	case *global:
		name = callee.name
	case *index:
		if library, ok := unalias(callee.object).(*global); ok {
			field, _ := constantOf[lua.LString](callee.key)
			name = library.name + "." + string(field)
		}
	}
	if c.method != "" || builtins[name] == 0 {
		return ""
	}
	return name
}

// spreads is isOpen, less the calls that are known to give one value.
func spreads(e expression) bool {
	c, isCall := e.(*call)
	return isOpen(e) && (!isCall || c.builtin() == "")
}

// parts returns the operands of a chain such as a .. b .. c.
func (e *binary) parts() (parts []expression) {
	var rest expression = e
	for link, ok := e, true; ok && link.operator == ".."; link, ok = rest.(*binary) {
		parts, rest = append(parts, link.left), link.right
	}
	return append(parts, rest)
}
