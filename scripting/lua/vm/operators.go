package vm

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
	"moonbase/scripting/lua/luanum"
)

// site is an instruction being carried out for the Lua function in frame.
type site struct {
	*frame
	compile.Instruction
}

// lastSite returns the instruction that f is in the middle of.
func lastSite(f *frame) site { return site{f, compile.Instruction(f.Fn.Proto.Code[f.Pc-1])} }

// read returns a register or a constant.
func (s *State) read(at site, operand int) lua.LValue {
	if operand >= compile.ConstantBit {
		return at.Fn.Proto.Constants[operand-compile.ConstantBit]
	}
	return s.reg.array[at.LocalBase+operand]
}

// write sets a register. Like the VM, it keeps every live one below the top of the stack.
func (s *State) write(at site, register int, v lua.LValue) {
	reg, i := s.reg, at.LocalBase+register
	reg.array[i], reg.top = v, max(reg.top, i+1)
}

// trap is the constant through which compiled code reaches the operators and
// the fast path. No script ever holds it.
type trap State

func (*trap) String() string { return "trap" }

// Type is called by the VM at an instruction that asks for an operator. It goes on for
// as long as it can do without the VM. The result only has to differ from nil's.
func (t *trap) Type() lua.LValueType {
	s := (*State)(t)
	s.Tick(1)
	s.t.currentFrame.Pc--
	if stopped := s.runSteps(true); stopped {
		// The VM's loop ends when a Lua function returns to a Go one, such as that which stopped.
		s.Push(s.emptyFunction)
		s.pushFrame(s.emptyFunction, s.reg.top-1, 0)
		s.syncFrames()
	}
	return lua.LTChannel
}

// operate carries out the operator at which f stands. It reports false if a Go function stopped the interpreter.
func (s *State) operate(f *frame) bool {
	code, pc := f.Fn.Proto.Code, f.Pc
	f.Pc++
	s.Tick(1)
	switch operator, next := compile.Operator(compile.Instruction(code[pc]).A()), compile.Instruction(code[pc+1]); operator {
	case compile.Tick:
	case compile.Call:
		return s.opCall(f, next)
	case compile.Iterate:
		s.opIterate(f, next, compile.Instruction(code[pc+2]))
	case compile.SignZero:
		s.opSignZero(site{f, compile.Instruction(code[pc-2])})
	default:
		f.Pc++
		operators[operator](s, site{f, next})
	}
	return true
}

var operators [compile.OperatorCount]func(*State, site)

// The operators can call Lua, which refers back to this table, so it cannot have an initializer.
func init() {
	operators = [...]func(*State, site){
		compile.NewTable:   (*State).opNewTable,
		compile.GetTable:   (*State).opGetTable,
		compile.SetTable:   (*State).opSetTable,
		compile.SetGlobal:  (*State).opSetGlobal,
		compile.SetUpvalue: (*State).opSetUpvalue,
		compile.Length:     (*State).opLength,
		compile.Concat:     (*State).opConcat,
		compile.Modulo:     opArithmetic('%', "__mod"),
		compile.Power:      opArithmetic('^', "__pow"),
		compile.NewList:    (*State).opNewList,
		compile.ForBounds:  (*State).opForBounds,
		compile.Arguments:  (*State).opArguments,
		compile.Extended:   (*State).opExtended,
		compile.Closure:    (*State).opClosure,
	}
}

// nativeArithmetic lists what the VM computes by itself when given numbers.
var nativeArithmetic = [lua.OP_NOP + 1]struct {
	operator byte
	event    string
}{
	lua.OP_ADD: {'+', "__add"},
	lua.OP_SUB: {'-', "__sub"},
	lua.OP_MUL: {'*', "__mul"},
	lua.OP_DIV: {'/', "__div"},
	lua.OP_UNM: {negation, "__unm"},
}

const negation = 0

func (s *State) openOperators() {
	// The VM would convert strings to numbers by Go's rules. It tries metamethods
	// first, so its own metatable of strings has some that scripts never see.
	s.strings = s.NewLibrary(nil)
	s.vmArithmetic = s.NewTable(0, 0)
	s.l.SetMetatable(anyString, s.vmArithmetic)
	for _, native := range nativeArithmetic {
		if native.event == "" {
			continue
		}
		method := s.NewFunction(func(*State) int {
			return s.Return(s.arithmetic(lastSite(s.t.currentFrame.Parent), native.operator, native.event))
		})
		method.Env = nil // By this, error positions and levels know to pass over it.
		s.SetField(s.vmArithmetic, native.event, method)
	}
}

// opNative carries out the VM's own instruction at which a frame stands, if that is arithmetic or <.
// After a step has declined, those mostly call a metamethod or raise an error, which the VM is
// slow to do. It saves 40% on a loop of additions of objects.
func (s *State) opNative(at site) (done bool) {
	switch native := &nativeArithmetic[at.Opcode()]; {
	case native.event != "":
		at.Pc++
		s.write(at, at.A(), s.arithmetic(at, native.operator, native.event))
	case at.Opcode() == lua.OP_LT:
		at.Pc++
		jumps := s.Less(s.read(at, at.B()), s.read(at, at.C())) == (at.A() != 0)
		if at.Pc++; jumps {
			at.Pc += lastSite(at.frame).Offset()
		}
	default:
		return false
	}
	return true
}

// opIterate carries out the TFORLOOP at which f stands, if its iterator is a function.
// It saves 45% on a loop over an iterator in Lua.
func (s *State) opIterate(f *frame, loop, back compile.Instruction) {
	const stateSlots = 3 // The iterator, its subject and the last key.
	reg, state := s.reg, f.LocalBase+loop.A()
	base := state + stateSlots
	if !Is[*lua.LFunction](reg.array[state]) {
		return
	}
	f.Pc++
	slots := reg.array[state : base+stateSlots]
	slots[3], slots[4], slots[5] = slots[0], slots[1], slots[2]
	s.setTop(base + stateSlots)
	s.Call(stateSlots-1, loop.C())
	f.Pc++
	if key := reg.array[base]; !IsNil(key) {
		reg.array[base-1] = key
		f.Pc += back.Offset()
	}
}

func (s *State) opNewTable(at site) {
	fields := compile.DecodeSize(at.C())
	t := s.NewTable(compile.DecodeSize(at.B()), fields)
	if fields > cap(Entries(t)) { // Room for just these saves 5% on objects and trees.
		inside(t).entries = make([]Entry, 0, fields)
		s.account(fields * entryBytes)
	}
	s.write(at, at.A(), t)
}

func (s *State) opNewList(at site) {
	first, end := at.LocalBase+at.A()+1, s.reg.top
	if at.B() != 0 {
		end = first + at.B() - 1
	}
	t := s.NewList(s.reg.array[first:end]...)
	if size := compile.DecodeSize(at.C()); size > end-first {
		s.resizeArray(inside(t), size)
	}
	s.write(at, at.A(), t)
}

func (s *State) opGetTable(at site) {
	s.write(at, at.A(), s.index(s.read(at, at.B()), s.read(at, at.C()), at.B()))
}

func (s *State) opSetTable(at site) {
	object, key, v := s.read(at, at.A()), s.read(at, at.B()), s.read(at, at.C())
	if t, ok := object.(*lua.LTable); ok && IsNil(t.Metatable) {
		s.Set(t, key, v)
	} else {
		s.assign(object, key, v, at.A())
	}
}

func (s *State) opSetGlobal(at site) { s.Set(s.globals, s.read(at, at.B()), s.read(at, at.C())) }

func (s *State) opSetUpvalue(at site) {
	u := at.Fn.Upvalues[at.B()]
	if upvalueOf(u).index == frozen {
		_, name := operandName(at.frame, 0)
		s.Fail("Attempt to modify the readonly local '%s'", name)
	}
	u.SetValue(s.read(at, at.C()))
}

func (s *State) opLength(at site) {
	switch v := s.read(at, at.B()).(type) {
	case *lua.LTable:
		s.write(at, at.A(), s.Int(Len(v)))
	case lua.LString:
		s.write(at, at.A(), s.Int(len(v)))
	default:
		s.operandError("get length of", v, at.B())
	}
}

func opArithmetic(operator byte, event string) func(*State, site) {
	return func(s *State, at site) { s.write(at, at.A(), s.arithmetic(at, operator, event)) }
}

func (s *State) arithmetic(at site, operator byte, event string) lua.LValue {
	left, right := at.B(), at.C()
	if operator == negation {
		right = left
	}
	a, b := s.read(at, left), s.read(at, right)
	x, leftOK := ToNumber(a)
	y, rightOK := ToNumber(b)
	switch {
	case leftOK && operator == negation:
		return s.Number(-x)
	case leftOK && rightOK:
		return s.Number(luanum.Arithmetic(operator, x, y))
	}
	method := s.eitherMetamethod(a, b, event)
	if IsNil(method) {
		if leftOK {
			a, left = b, right
		}
		s.operandError("perform arithmetic on", a, left)
	}
	return s.Call1(method, a, b)
}

func (s *State) eitherMetamethod(a, b lua.LValue, event string) lua.LValue {
	if method := s.Metamethod(a, event); !IsNil(method) {
		return method
	}
	return s.Metamethod(b, event)
}

func (s *State) opSignZero(at site) {
	x, leftOK := ToNumber(s.read(at, at.B()))
	y, rightOK := ToNumber(s.read(at, at.C()))
	if leftOK && rightOK && math.Signbit(x) != math.Signbit(y) && s.read(at, at.A()) == lua.LNumber(0) {
		s.write(at, at.A(), s.Number(math.Copysign(0, -1)))
	}
}

func (s *State) opForBounds(at site) {
	for i, bound := range [...]string{"initial value", "limit", "step"} {
		v := s.read(at, at.A()+i)
		if _, ok := v.(lua.LNumber); ok {
			continue
		}
		n, ok := ToNumber(v)
		if !ok {
			s.Fail("'for' %s must be a number", bound)
		}
		s.write(at, at.A()+i, s.Number(n))
	}
}

func (s *State) opArguments(at site) {
	extra := s.extraArguments(at.frame)
	t := s.NewList(extra...)
	inside(t).hashBits = hashBitsFor(1)
	s.SetField(t, "n", s.Int(len(extra)))
	s.write(at, at.A(), t)
}

func (s *State) opExtended(at site) {
	t := inside(s.read(at, at.A()).(*lua.LTable))
	s.account(cap(t.array) * slotBytes)
	if t.removedOrNonString {
		s.setArraySize(t, len(t.array)) // Items replace keyed fields of the same index.
	}
}

// opClosure does what the VM's instruction does, with recycled memory. Each
// instruction after that one names an upvalue: a local, or one of the running function's.
func (s *State) opClosure(at site) {
	outer := at.Fn
	proto := outer.Proto.FunctionPrototypes[at.Bx()]
	fn := s.functions.take(s.recycling)
	fn.Env, fn.Proto, fn.Upvalues = outer.Env, proto, slices.Grow(fn.Upvalues, int(proto.NumUpvalues))
	for range proto.NumUpvalues {
		at.Pc++
		if from := lastSite(at.frame); from.Opcode() == lua.OP_MOVE {
			fn.Upvalues = append(fn.Upvalues, s.capture(at.LocalBase+from.B()).public())
		} else {
			fn.Upvalues = append(fn.Upvalues, outer.Upvalues[from.B()])
		}
	}
	s.account(functionBytes + len(fn.Upvalues)*upvalueBytes)
	s.write(at, at.A(), &fn.LFunction)
}

// capture returns the open upvalue for a place on the stack.
func (s *State) capture(index int) *upvalue {
	link := s.upvalueLink(index)
	if *link == nil || (*link).index > index {
		u := s.upvalues.take(s.recycling)
		u.next, u.reg, u.index = *link, s.reg, index
		*link = u
	}
	return *link
}
