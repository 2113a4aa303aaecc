// Package number reads and prints numbers as Redis's commands do.
package number

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// ParseInt accepts only the canonical decimal form of an int64: no plus sign,
// space or leading zero. So printing the result gives b back.
func ParseInt(b []byte) (int64, bool) {
	if len(b) == 1 && b[0]-'0' <= 9 {
		return int64(b[0] - '0'), true
	}
	negative := len(b) > 1 && b[0] == '-'
	if negative {
		b = b[1:]
	}
	if len(b) == 0 || len(b) > 19 || b[0] == '0' && (negative || len(b) > 1) {
		return 0, false
	}
	var n uint64
	for _, c := range b {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + uint64(c)
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n < 1<<63
}

// ParseFloat accepts what C's strtod consumes whole, except for leading space,
// NaN, and numbers too large or too small for a float64.
func ParseFloat(b []byte) (float64, bool) {
	if f, ok := parseShort(b); ok {
		return f, true
	}
	switch string(b) { // The usual ends of a range.
	case "-inf":
		return math.Inf(-1), true
	case "+inf":
		return math.Inf(1), true
	}
	if bytes.IndexByte(b, '_') >= 0 {
		return 0, false
	}
	exponent, digits := "eE", "123456789"
	hex := bytes.ContainsAny(b, "xX")
	if hex {
		exponent, digits = "pP", "123456789abcdefABCDEF"
	}
	f, err := strconv.ParseFloat(string(b), 64)
	if hex && errors.Is(err, strconv.ErrSyntax) { // Go demands the exponent that C lets one omit.
		f, err = strconv.ParseFloat(string(b)+"p0", 64)
	}
	if err != nil || math.IsNaN(f) {
		return 0, false
	}
	if f == 0 {
		if i := bytes.IndexAny(b, exponent); i >= 0 {
			b = b[:i]
		}
		return f, !bytes.ContainsAny(b, digits)
	}
	return f, true
}

// parseShort reads digits with an optional minus sign and point, where that takes just
// one rounding: of an integer, or of the quotient of two numbers that are exact.
func parseShort(b []byte) (f float64, ok bool) {
	const maxDigits = 19 // They fit a uint64.
	sign := 1.0
	if len(b) > 1 && b[0] == '-' {
		sign, b = -1, b[1:]
	}
	if len(b) == 0 || len(b) > maxDigits {
		return 0, false
	}
	var n uint64
	decimals := 0
	for i, c := range b {
		switch {
		case c-'0' <= 9:
			n = n*10 + uint64(c-'0')
		case c == '.' && decimals == 0 && i < len(b)-1:
			decimals = len(b) - 1 - i
		default:
			return 0, false
		}
	}
	if f = sign * float64(n); decimals == 0 {
		return f, true
	}
	return f / math.Pow10(decimals), n <= 1<<53
}

// AppendFloat prints the shortest text that reads back as f, choosing between
// plain and exponent notation as Redis does for scores.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f != 0 && math.Abs(f) <= 1<<62 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case 1e-3 <= math.Abs(f) && math.Abs(f) < 1e4: // Plain, however many digits it has.
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}

	var scratch [32]byte
	text := strconv.AppendFloat(scratch[:0], f, 'e', -1, 64)
	e := bytes.IndexByte(text, 'e')
	exponent, _ := strconv.Atoi(string(text[e+1:]))
	decimals := 0
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		decimals = e - point - 1
	}
	lastDigit := exponent - decimals // The power of ten of the last digit.
	if lastDigit > -7 && lastDigit < 8 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = append(dst, text[:e+2]...)
	return strconv.AppendInt(dst, int64(max(exponent, -exponent)), 10)
}
