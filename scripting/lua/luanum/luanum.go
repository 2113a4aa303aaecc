// Package luanum reads, prints and computes numbers as Lua 5.1 does on top of
// the C library. Use [Parse] and [Append] in place of strconv, and functions such as
// [Pow] and [Log] in place of package math, wherever a script can see the result: Go's
// differ from C's in what they accept, in the last digit, and in the sign of a NaN.
package luanum

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// Space holds the bytes that C's isspace accepts.
const Space = " \t\n\v\f\r"

// Append prints f as "%.14g" does.
func Append(dst []byte, f float64) []byte {
	if n := int64(f); float64(n) == f && n > -1e14 && n < 1e14 && (n != 0 || !math.Signbit(f)) {
		return AppendInt(dst, n)
	}
	if math.Signbit(f) {
		dst = append(dst, '-')
	}
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 0):
		return append(dst, "inf"...)
	}
	return strconv.AppendFloat(dst, math.Abs(f), 'g', 14, 64)
}

// AppendInt is strconv.AppendInt in base 10. It works out eight digits at once,
// which saves 3% on cmd/moonbench's bucket and 13% on a loop that joins times to strings.
func AppendInt(dst []byte, n int64) []byte {
	const zeros = 0x3030303030303030
	if n <= 0 || n >= 1e16 || cap(dst)-len(dst) < 16 {
		return strconv.AppendInt(dst, n, 10)
	}
	head, long := uint64(n), n >= 1e8
	if long {
		head /= 1e8
	}
	digits := eightDigits(head)
	unused := bits.TrailingZeros64(digits) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits|zeros)>>(8*unused))
	if dst = dst[:len(dst)-unused]; long {
		return binary.LittleEndian.AppendUint64(dst, eightDigits(uint64(n)-head*1e8)|zeros)
	}
	return dst
}

// eightDigits spreads n over eight bytes, with its first digit in the lowest.
// Each step halves all groups of digits, dividing by a multiplication.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f
	return high | (twos-10*high)<<8
}

// Parse reads what strtod reads, with space allowed on both sides. As in C,
// the text ends at its first zero byte.
func Parse(text string) (float64, bool) {
	if n, ok := parsePlain(text); ok {
		return n, true
	}
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, Space)
	sign := 1.0
	if text != "" && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	if text == "" || !strings.Contains("0123456789.iInN", text[:1]) || strings.Contains(text, "_") {
		return 0, false
	}
	if len(text) > 2 && text[1]|0x20 == 'x' && !strings.ContainsAny(text, "pP") {
		text += "p0" // Go demands the exponent that C lets one omit.
	}
	f, err := strconv.ParseFloat(text, 64)
	return math.Copysign(f, sign), err == nil || errors.Is(err, strconv.ErrRange)
}

// parsePlain reads the usual forms: digits, with or without a point among
// them. It saves 22% on cmd/moonbench's bucket.
func parsePlain(text string) (float64, bool) {
	const exactDigits = 18 // As many as an int64 always holds.
	n, point := leadingDigits(0, text)
	switch {
	case point == 0:
		return 0, false
	case point == len(text) && point <= exactDigits:
		return float64(n), true
	case point < len(text):
		n, decimals := leadingDigits(n, text[point+1:])
		if text[point] != '.' || point+1+decimals < len(text) {
			return 0, false
		}
		if len(text) <= exactDigits && n <= 1<<53 { // Both numbers are exact, so there is only one rounding.
			return float64(n) / math.Pow10(decimals), true
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}

// leadingDigits goes on from n with the digits that text starts with, and counts them.
func leadingDigits(n int64, text string) (_ int64, count int) {
	for ; count < len(text) && text[count]-'0' <= 9; count++ {
		n = n*10 + int64(text[count]-'0')
	}
	return n, count
}

// Mod is Lua's % operator.
func Mod(a, b float64) float64 {
	return a - float64(math.Floor(a/b)*b) // The conversion forbids a fused multiply-add.
}

// Arithmetic applies one of the operators + - * / % ^.
func Arithmetic(operator byte, a, b float64) float64 {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	case '/':
		return a / b
	case '%':
		return Mod(a, b)
	}
	return Pow(a, b)
}
