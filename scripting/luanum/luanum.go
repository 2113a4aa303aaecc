// Package luanum reads, prints and computes numbers as Lua 5.1 does on top of
// the C library.
package luanum

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Space holds the bytes that C's isspace accepts.
const Space = " \t\n\v\f\r"

// Append prints f as "%.14g" does.
func Append(dst []byte, f float64) []byte {
	if n := int64(f); float64(n) == f && n > -1e14 && n < 1e14 && (n != 0 || !math.Signbit(f)) {
		return strconv.AppendInt(dst, n, 10)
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

// parsePlain reads the usual forms: digits, with or without a point among them.
func parsePlain(text string) (float64, bool) {
	const exactDigits = 18 // As many as an int64 always holds.
	var n int64
	point := -1
	for i := range len(text) {
		if digit := text[i] - '0'; digit <= 9 {
			n = n*10 + int64(digit)
		} else if text[i] == '.' && point < 0 && i > 0 {
			point = i
		} else {
			return 0, false
		}
	}
	switch {
	case len(text) > exactDigits:
	case point < 0:
		return float64(n), text != ""
	case n <= 1<<53: // Both numbers are exact, so there is only one rounding.
		return float64(n) / math.Pow10(len(text)-1-point), true
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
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
