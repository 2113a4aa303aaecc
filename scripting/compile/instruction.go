package compile

import lua "github.com/yuin/gopher-lua"

// Operator is an operation that Go code carries out for the VM. The code loads
// it into a free register and calls it with no arguments. Its operands are in
// the [Instruction] after the call, which the operator skips. R is a register
// and RK a register or constant. Every operator counts as a Tick.
type Operator int

// The operators.
const (
	Tick       Operator = iota // Lets the embedder stop a loop or recursion.
	NewTable                   // R[A] = table with DecodeSize(B) items and DecodeSize(C) fields
	SetTable                   // R[A][RK[B]] = RK[C]
	SetGlobal                  // _G[RK[B]] = RK[C]
	SetUpvalue                 // upvalue B = RK[C]
	Length                     // R[A] = #R[B]
	Concat                     // R[A] = R[B] .. ... .. R[C]
	Add                        // R[A] = RK[B] + RK[C], and likewise down to Power
	Subtract
	Multiply
	Divide
	Modulo
	Power
	SignZero  // Gives R[A], a zero product or quotient of RK[B] and RK[C], the sign that the VM drops.
	ForBounds // Makes numbers of R[A] to R[A+2].
	Arguments // R[A] = the arg table of Lua 5.0
	Extended  // The table R[A] has just received an open list of items.
	Enclosed  // R[A] is a new closure.
	OperatorCount
)

// TickLength is the number of instructions in a Tick.
const TickLength = 3

// ConstantBit marks an RK operand that is a constant.
const ConstantBit = 1 << 8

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

// Encode returns an instruction. An operand that spans B and C is passed as b.
func Encode(opcode, a, b, c int) uint32 { return uint32(opcode<<26 | a<<18 | c<<9 | b) }

// EncodeJump returns an instruction that skips the next n.
func EncodeJump(n int) uint32 { return Encode(lua.OP_JMP, 0, n+maxJump, 0) }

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
