package compile

import lua "github.com/yuin/gopher-lua"

// Operator is an operation that Go code carries out for the VM. The code asks
// for one by comparing the constant in [TrapSlot] with nil: the VM then calls that
// value's Type method, which costs far less than a Lua call. The comparison's A
// names the operator. The operands are in the [Instruction] after it, which the
// operator skips. R is a register and RK a register or constant. Every operator
// counts as a Tick.
type Operator int

// The operators.
const (
	// Tick lets the embedder stop a loop, and lets the fast path take over. It has no
	// operands. An A of 1 would make the comparison skip an instruction, so the numbers start at 2.
	Tick Operator = iota + 2
	// Call comes before a CALL or TAILCALL, which it carries out and skips for a Go function.
	Call
	// Closure comes before a CLOSURE, which it carries out and skips.
	Closure
	// Iterate comes before a TFORLOOP, which it may carry out and skip.
	Iterate
	// SignZero comes two after a MUL or DIV. It gives a zero result the sign that the VM drops.
	SignZero

	NewTable   // R[A] = table with DecodeSize(B) items and DecodeSize(C) fields
	NewList    // R[A] = table with DecodeSize(C) items or more, set from the B-1 registers above, or for 0 all
	GetTable   // R[A] = R[B][RK[C]]
	SetTable   // R[A][RK[B]] = RK[C]
	SetGlobal  // _G[RK[B]] = RK[C]
	SetUpvalue // upvalue B = RK[C]
	Length     // R[A] = #R[B]
	Concat     // R[A] = R[B] .. ... .. R[C]
	Modulo     // R[A] = RK[B] % RK[C]
	Power      // R[A] = RK[B] ^ RK[C]
	ForBounds  // Makes numbers of R[A] to R[A+2].
	Arguments  // R[A] = the arg table of Lua 5.0
	Extended   // The table R[A] has just received an open list of items.
	OperatorCount
)

// The constants that every function starts with.
const (
	TrapSlot = iota
	nilSlot
	zeroSlot // Not shared with a 0 in the source, which may stand for -0.
)

// ConstantBit marks an RK operand that is a constant.
const ConstantBit = 1 << 8

const (
	trapOperand = TrapSlot | ConstantBit
	nilOperand  = nilSlot | ConstantBit
)

const (
	maxBx   = 1<<18 - 1
	maxJump = maxBx >> 1
)

// Instruction is one word of code.
type Instruction uint32

// Opcode returns one of gopher-lua's OP_ constants.
func (i Instruction) Opcode() int { return int(i >> 26) }

// A returns the first operand.
func (i Instruction) A() int { return int(i>>18) & 0xff }

// B returns the second operand.
func (i Instruction) B() int { return int(i) & 0x1ff }

// C returns the third operand.
func (i Instruction) C() int { return int(i>>9) & 0x1ff }

// Bx returns the operand that spans B and C.
func (i Instruction) Bx() int { return int(i) & maxBx }

// Offset returns how many instructions a jump skips.
func (i Instruction) Offset() int { return i.Bx() - maxJump }

// IsTrap reports whether i asks for the Operator in its A.
func (i Instruction) IsTrap() bool {
	return i&^(0xff<<18) == Instruction(lua.OP_EQ)<<26|nilOperand<<9|trapOperand
}

// Encode returns an instruction. An operand that spans B and C is passed as b.
func Encode(opcode, a, b, c int) uint32 { return uint32(opcode<<26 | a<<18 | c<<9 | b) }

// encodeSize rounds n up to four significant bits. Lua 5.1 sizes constructed
// tables so, and # can tell.
func encodeSize(n int) int {
	shift := 0
	for ; n > 15; shift++ {
		n = (n + 1) / 2
	}
	return shift<<4 | n
}

// DecodeSize returns the size in an operand of NewTable.
func DecodeSize(operand int) int { return operand & 15 << (operand >> 4) }
