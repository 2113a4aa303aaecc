package stdlib

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
	"moonbase/scripting/lua/vm"
)

// plan is an order function as a tree of decisions over keys, each of which
// depends on one item only. Most order functions have one: those that only
// index, call tonumber, compare and branch. They have no effects, so a sort can
// compute each key once and never call them.
type plan struct {
	keys      []key // keys[0] is the item itself.
	decisions []decision
	root      outcome

	order    *vm.Function
	tonumber vm.Value
	budget   int
}

// Order functions past these sizes are simply called.
const (
	maxPlanRegisters = 12
	maxPlanSteps     = 300
	maxPlanKeys      = 16
)

type keyKind uint8

const (
	keyItem     keyKind = iota
	keyConstant         // value
	keyIndex            // keys[of][keys[by]]
	keyNot              // not keys[of]
	keyNumber           // tonumber(keys[of])
)

type key struct {
	kind   keyKind
	of, by uint8
	value  vm.Value
}

// side says which argument of the order function an operand comes from. A
// constant has neither bit, and no key can have both.
type side uint8

const (
	sideA side = 1 << iota
	sideB
)

type operand struct {
	side side
	key  uint8
}

// outcome is the index of a decision, or the function's result.
type outcome int16

const (
	outcomeTrue outcome = -1 - iota
	outcomeFalse
)

type decision struct {
	opcode  int // OP_LT, OP_LE, OP_EQ, or OP_TEST for the truth of x
	x, y    operand
	yes, no outcome
}

type registers [maxPlanRegisters]operand

// build reports false if order, which is nil for <, has no plan.
func (p *plan) build(s *vm.State, order *vm.Function) bool {
	p.keys, p.decisions, p.budget = append(p.keys, key{kind: keyItem}), p.decisions[:0], maxPlanSteps
	a, b := operand{side: sideA}, operand{side: sideB}
	if order == nil {
		p.root = p.decide(decision{lua.OP_LT, a, b, outcomeTrue, outcomeFalse})
		return true
	}
	if f := order.Proto; order.IsG || f.NumParameters != 2 || f.IsVarArg != 0 || f.NumUsedRegisters > maxPlanRegisters {
		return false
	}
	if p.tonumber == nil {
		p.tonumber = vm.GetField(s.Globals(), "tonumber")
	}
	p.order = order
	p.root = p.follow(0, registers{a, b})
	return p.budget > 0
}

// forget drops every Lua value of the run.
func (p *plan) forget() {
	clear(p.keys)
	p.keys, p.order = p.keys[:0], nil
}

// refuse makes build fail.
func (p *plan) refuse() { p.budget = 0 }

// follow traces the code from pc along every branch, with operands for values.
func (p *plan) follow(pc int, r registers) outcome {
	for ; p.budget > 0; p.budget-- {
		in := compile.Instruction(p.order.Proto.Code[pc])
		pc++
		switch opcode := in.Opcode(); opcode {
		case lua.OP_JMP:
			pc += in.Offset()
		case lua.OP_MOVE:
			r[in.A()] = r[in.B()]
		case lua.OP_LOADK:
			r[in.A()] = p.constant(p.order.Proto.Constants[in.Bx()])
		case lua.OP_GETUPVAL:
			r[in.A()] = p.constant(p.order.Upvalues[in.B()].Value())
		case lua.OP_GETGLOBAL:
			v := vm.Get(p.order.Env, p.order.Proto.Constants[in.Bx()])
			if r[in.A()] = p.constant(v); vm.IsNil(v) {
				p.refuse()
			}
		case lua.OP_NOT:
			of := r[in.B()]
			r[in.A()] = p.derive(of.side, key{kind: keyNot, of: of.key})
		case lua.OP_CALL:
			if in.B() != 2 || in.C() != 2 || p.keys[r[in.A()].key].value != p.tonumber {
				p.refuse()
				break
			}
			of := r[in.A()+1]
			r[in.A()] = p.derive(of.side, key{kind: keyNumber, of: of.key})
		case lua.OP_LT, lua.OP_LE, lua.OP_EQ:
			if !in.IsTrap() {
				return p.branch(decision{opcode: opcode, x: p.operand(in.B(), &r), y: p.operand(in.C(), &r)}, in.A(), pc, r)
			}
			switch compile.Operator(in.A()) {
			case compile.Tick, compile.Call:
			case compile.GetTable:
				in, pc = compile.Instruction(p.order.Proto.Code[pc]), pc+1
				of, by := r[in.B()], p.operand(in.C(), &r)
				r[in.A()] = p.derive(of.side|by.side, key{kind: keyIndex, of: of.key, by: by.key})
			default:
				p.refuse()
			}
		case lua.OP_TEST:
			return p.branch(decision{opcode: lua.OP_TEST, x: r[in.A()]}, in.C(), pc, r)
		case lua.OP_RETURN:
			switch in.B() {
			case 1:
				return outcomeFalse
			case 2:
				return p.decide(decision{opcode: lua.OP_TEST, x: r[in.A()], yes: outcomeTrue, no: outcomeFalse})
			}
			p.refuse()
		default:
			p.refuse()
		}
	}
	return outcomeFalse
}

// branch traces both ways out of a test, which skips the instruction at pc unless its result is want.
func (p *plan) branch(d decision, want, pc int, r registers) outcome {
	p.budget--
	d.yes, d.no = p.follow(pc, r), p.follow(pc+1, r)
	if want == 0 {
		d.yes, d.no = d.no, d.yes
	}
	return p.decide(d)
}

func (p *plan) decide(d decision) outcome {
	if x := p.keys[d.x.key]; d.opcode == lua.OP_TEST && x.kind == keyConstant {
		if vm.Truthy(x.value) {
			return d.yes
		}
		return d.no
	}
	p.decisions = append(p.decisions, d)
	return outcome(len(p.decisions) - 1)
}

func (p *plan) operand(rk int, r *registers) operand {
	if rk&compile.ConstantBit != 0 {
		return p.constant(p.order.Proto.Constants[rk&^compile.ConstantBit])
	}
	return r[rk]
}

func (p *plan) constant(v vm.Value) operand { return p.derive(0, key{kind: keyConstant, value: v}) }

func (p *plan) derive(from side, k key) operand {
	i := slices.Index(p.keys, k)
	if from == sideA|sideB || i < 0 && len(p.keys) == maxPlanKeys {
		p.refuse()
		return operand{}
	}
	if i < 0 {
		i, p.keys = len(p.keys), append(p.keys, k)
	}
	return operand{from, uint8(i)}
}
