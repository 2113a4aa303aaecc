#include "textflag.h"

// The number of set bits in each value of four bits.
DATA nibbleCounts<>+0(SB)/8, $0x0302020102010100
DATA nibbleCounts<>+8(SB)/8, $0x0403030203020201
GLOBL nibbleCounts<>(SB), RODATA|NOPTR, $16

// REPEAT fills register y, whose low half is x, with copies of a constant of 32 bits.
#define REPEAT(constant, x, y) \
	MOVL         constant, AX; \
	VMOVD        AX, x;        \
	VPBROADCASTD x, y

// COUNT replaces each byte of y with its number of set bits.
#define COUNT(y) \
	VPSRLW  $4, y, Y4;  \
	VPAND   Y6, y, y;   \
	VPAND   Y6, Y4, Y4; \
	VPSHUFB y, Y7, y;   \
	VPSHUFB Y4, Y7, Y4; \
	VPADDB  Y4, y, y

// func countBits(b []byte) int
TEXT ·countBits(SB), NOSPLIT, $0-32
	MOVQ           b_base+0(FP), SI
	MOVQ           b_len+8(FP), CX
	VBROADCASTI128 nibbleCounts<>(SB), Y7
	REPEAT($0x0f0f0f0f, X6, Y6)
	VPXOR          Y5, Y5, Y5
	VPXOR          Y0, Y0, Y0             // Four sums.

step:
	PREFETCHT0 2048(SI)

	VMOVDQU (SI), Y1
	VMOVDQU 32(SI), Y2
	COUNT(Y1)
	COUNT(Y2)
	VPADDB  Y2, Y1, Y1
	VPSADBW Y5, Y1, Y1
	VPADDQ  Y1, Y0, Y0
	ADDQ    $64, SI
	SUBQ    $64, CX
	JNZ     step

	VEXTRACTI128 $1, Y0, X1
	VPADDQ       X1, X0, X0
	VPSRLDQ      $8, X0, X1
	VPADDQ       X1, X0, X0
	VMOVQ        X0, AX
	MOVQ         AX, ret+24(FP)
	VZEROUPPER
	RET

// Four fields fill three bytes. spread gives each such group four bytes, from bytes 0 to 11 of
// the low half and 4 to 15 of the high one. gather undoes that, to the same places.
DATA spread<>+0(SB)/8, $0x8005040380020100
DATA spread<>+8(SB)/8, $0x800b0a0980080706
DATA spread<>+16(SB)/8, $0x8009080780060504
DATA spread<>+24(SB)/8, $0x800f0e0d800c0b0a
GLOBL spread<>(SB), RODATA|NOPTR, $32

DATA gather<>+0(SB)/8, $0x0908060504020100
DATA gather<>+8(SB)/8, $0x808080800e0d0c0a
DATA gather<>+16(SB)/8, $0x0402010080808080
DATA gather<>+24(SB)/8, $0x0e0d0c0a09080605
GLOBL gather<>(SB), RODATA|NOPTR, $32

// SPREAD loads the 24 bytes at from into register y, whose low half is x.
#define SPREAD(from, x, y) \
	VMOVDQU     (from), x;         \
	VINSERTI128 $1, 8(from), y, y; \
	VPSHUFB     Y14, y, y

// HIGHER adds to Y0 the higher of the fields in Y1 and Y2 that mask selects.
#define HIGHER(mask) \
	VPAND   mask, Y1, Y3; \
	VPAND   mask, Y2, Y4; \
	VPMAXUD Y4, Y3, Y3;   \
	VPOR    Y3, Y0, Y0

// func raiseSixBits(dst, src []byte)
TEXT ·raiseSixBits(SB), NOSPLIT, $0-48
	MOVQ    dst_base+0(FP), DI
	MOVQ    dst_len+8(FP), CX
	MOVQ    src_base+24(FP), SI
	VMOVDQU spread<>(SB), Y14
	VMOVDQU gather<>(SB), Y13
	REPEAT($0x3f, X8, Y8)
	VPSLLD  $6, Y8, Y9
	VPSLLD  $12, Y8, Y10
	VPSLLD  $18, Y8, Y11

step:
	SPREAD(DI, X1, Y1)
	SPREAD(SI, X2, Y2)
	VPXOR        Y0, Y0, Y0
	HIGHER(Y8)
	HIGHER(Y9)
	HIGHER(Y10)
	HIGHER(Y11)
	VPSHUFB      Y13, Y0, Y0
	VEXTRACTI128 $1, Y0, 8(DI)
	VMOVQ        X0, (DI)
	VPEXTRD      $2, X0, 8(DI)
	ADDQ         $24, DI
	ADDQ         $24, SI
	SUBQ         $24, CX
	JNZ          step
	VZEROUPPER
	RET

// FOLD moves the sixteen bytes in x on by 64, modulo the polynomial, and adds those that are there.
#define FOLD(offset, x) \
	VPCLMULQDQ $0x00, X7, x, X4; \
	VPCLMULQDQ $0x11, X7, x, x;  \
	VPXOR      offset(SI), x, x; \
	VPXOR      X4, x, x

// func foldCRC(folded *[64]byte, crc uint64, b []byte, powers *[2]uint64)
TEXT ·foldCRC(SB), NOSPLIT, $0-48
	MOVQ    folded+0(FP), DI
	MOVQ    crc+8(FP), AX
	MOVQ    b_base+16(FP), SI
	MOVQ    b_len+24(FP), CX
	MOVQ    powers+40(FP), BX
	VMOVDQU (BX), X7
	VMOVQ   AX, X0
	VPXOR   (SI), X0, X0
	VMOVDQU 16(SI), X1
	VMOVDQU 32(SI), X2
	VMOVDQU 48(SI), X3
	JMP     next

step:
	ADDQ $64, SI
	FOLD(0, X0)
	FOLD(16, X1)
	FOLD(32, X2)
	FOLD(48, X3)

next:
	SUBQ $64, CX
	JNZ  step

	VMOVDQU X0, (DI)
	VMOVDQU X1, 16(DI)
	VMOVDQU X2, 32(DI)
	VMOVDQU X3, 48(DI)
	RET
