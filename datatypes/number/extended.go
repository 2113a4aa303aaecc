package number

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
)

// Extended is x86's long double, in which Redis does INCRBYFLOAT and its kin.
// With 64 bits of mantissa, 0.1 + 0.2 prints as 0.3. Doing it in software gives
// the same digits on every machine. The zero Extended is 0.
type Extended struct {
	// The value is mantissa × 2^exponent. Unless it is 0, the mantissa's top bit is set.
	mantissa uint64
	exponent int32
	negative bool
}

const (
	maxExponent = 16384 - 64
	minExponent = -16445 - 64 // Anything smaller rounds to zero.
	// maxExtendedText is the longest number that Redis reads. The largest prints within it.
	maxExtendedText = 5<<10 - 1
	// Redis prints 17 decimals.
	printedDecimals = 17
	printedScale    = 1e17
)

// MaxExtended returns the largest finite number.
func MaxExtended() Extended { return Extended{mantissa: math.MaxUint64, exponent: maxExponent} }

func infinity(negative bool) Extended { return Extended{1 << 63, maxExponent + 1, negative} }

// ExtendedOf returns n, exactly.
func ExtendedOf(n int64) Extended { return round(n < 0, uint64(max(n, -n)), 0, 0, 0) }

// Int64 returns a whole number, and reports whether it fits.
func (x Extended) Int64() (int64, bool) {
	magnitude := x.mantissa >> uint(-x.exponent)
	if x.negative {
		return -int64(magnitude), x.exponent <= 0 && magnitude <= 1<<63
	}
	return int64(magnitude), x.exponent <= 0 && magnitude < 1<<63
}

// IsInf reports whether x is an infinity of either sign.
func (x Extended) IsInf() bool { return x.exponent > maxExponent }

// Neg returns -x.
func (x Extended) Neg() Extended {
	x.negative = !x.negative && x.mantissa != 0
	return x
}

// Compare returns -1, 0 or 1 as x is less than, equal to or greater than y.
func (x Extended) Compare(y Extended) int {
	order := 1
	if x.negative == y.negative {
		order = x.compareMagnitude(y)
	}
	if x.negative {
		return -order
	}
	return order
}

func (x Extended) compareMagnitude(y Extended) int {
	if x.mantissa == 0 || y.mantissa == 0 || x.exponent == y.exponent {
		return cmp.Compare(x.mantissa, y.mantissa)
	}
	return cmp.Compare(x.exponent, y.exponent)
}

// Add returns the sum, rounded to nearest. There is no NaN: if either term is
// infinite, so is the sum.
func (x Extended) Add(y Extended) Extended {
	if x.compareMagnitude(y) < 0 {
		x, y = y, x
	}
	gap := uint(x.exponent - y.exponent)
	if y.mantissa == 0 || x.IsInf() || gap >= 128 {
		return x
	}
	high, low, tail := y.mantissa>>gap, y.mantissa<<(64-gap), uint64(0)
	if gap > 64 {
		low, tail = y.mantissa>>(gap-64), y.mantissa<<(128-gap)
	}
	if x.negative != y.negative {
		tail, borrow := bits.Sub64(0, tail, 0)
		low, borrow = bits.Sub64(0, low, borrow)
		return round(x.negative, x.mantissa-high-borrow, low, tail, x.exponent)
	}
	high, carry := bits.Add64(x.mantissa, high, 0)
	if carry != 0 {
		return round(x.negative, carry, high, low|tail, x.exponent+64)
	}
	return round(x.negative, high, low, tail, x.exponent)
}

// round returns the number nearest to high.low tail × 2^exponent, or the even
// one of two. Below a non-zero high, all that matters of tail is whether it is 0.
func round(negative bool, high, low, tail uint64, exponent int32) Extended {
	if high == 0 {
		if low == 0 {
			return Extended{}
		}
		high, low, tail, exponent = low, tail, 0, exponent-64
	}
	shift := uint(bits.LeadingZeros64(high))
	high, low, tail = high<<shift|low>>(64-shift), low<<shift|tail>>(64-shift), tail<<shift
	exponent -= int32(shift)
	if roundsUp(high, low|min(tail, 1)) {
		if high++; high == 0 {
			high, exponent = 1<<63, exponent+1
		}
	}
	if exponent > maxExponent {
		return infinity(negative)
	}
	return Extended{high, exponent, negative}
}

// roundsUp decides for a whole number that is followed by 64 bits of fraction.
func roundsUp(whole, fraction uint64) bool { return fraction|whole&1 > 1<<63 }

// ParseExtended accepts what C's strtold consumes whole, except for leading
// space, NaN, and numbers too large or too small for an Extended.
func ParseExtended(b []byte) (Extended, bool) {
	if x, ok := parsePlain(b); ok {
		return x, true
	}
	if len(b) > maxExtendedText || !extendedSyntax.Match(b) {
		return Extended{}, false
	}
	if bytes.ContainsAny(b, "iI") {
		return infinity(b[0] == '-'), true
	}
	// The first reading is quick whatever the exponent, but may be off by a bit.
	f, _, err := big.ParseFloat(string(b), 0, 64, big.ToNearestEven)
	if err != nil || f.IsInf() || f.MantExp(nil) > maxExponent+65 || f.MantExp(nil) < minExponent {
		return Extended{}, false
	}
	if f.Sign() == 0 {
		return Extended{}, zeroSyntax.Match(b)
	}
	exact, _ := new(big.Rat).SetString(string(b))
	exponent := f.SetRat(exact).MantExp(f) - 64
	negative := f.Signbit()
	mantissa, _ := f.SetMantExp(f.Abs(f), 64).Uint64()
	return Extended{mantissa, int32(exponent), negative}, minExponent <= exponent && exponent <= maxExponent
}

var (
	extendedSyntax = regexp.MustCompile(
		`^[+-]?(?i:inf|infinity|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[+-]?\d+)?)$`)
	zeroSyntax = regexp.MustCompile(`^[+-]?(?i:[0.]+(e.*)?|0x[0.]+(p.*)?)$`)
)

// parsePlain reads the usual form, with up to 19 digits on each side of the
// point, and allocates nothing.
func parsePlain(b []byte) (Extended, bool) {
	b, negative := bytes.CutPrefix(b, []byte("-"))
	before, after, _ := bytes.Cut(b, []byte("."))
	whole, _, wholeOK := parseDigits(before)
	fraction, scale, fractionOK := parseDigits(after)
	if !wholeOK || !fractionOK || len(before) == 0 {
		return Extended{}, false
	}
	first, rest := bits.Div64(fraction, 0, scale)
	second, rest := bits.Div64(rest, 0, scale)
	if whole != 0 {
		return round(negative, whole, first, second|min(rest, 1), 0), true
	}
	third, rest := bits.Div64(rest, 0, scale)
	return round(negative, first, second, third|min(rest, 1), -64), true
}

// parseDigits also returns ten to the power of the number of digits.
func parseDigits(b []byte) (n, scale uint64, ok bool) {
	scale = 1
	for _, c := range b {
		if c -= '0'; c > 9 {
			return 0, 0, false
		}
		n, scale = n*10+uint64(c), scale*10
	}
	return n, scale, len(b) <= 19
}

// AppendExtended prints a finite x as INCRBYFLOAT does: rounded to 17 decimals,
// with no exponent and no trailing zeros.
func AppendExtended(dst []byte, x Extended) []byte {
	whole, fraction := x.split()
	if x.negative && (whole|fraction != 0 || x.exponent > 0) {
		dst = append(dst, '-')
	}
	if x.exponent > 0 {
		n := new(big.Int).SetUint64(x.mantissa)
		return append(dst, n.Lsh(n, uint(x.exponent)).String()...)
	}
	dst = strconv.AppendUint(dst, whole, 10)
	if fraction == 0 {
		return dst
	}
	dst = strconv.AppendUint(dst, printedScale+fraction, 10) // The leading 1 keeps the zeros, and becomes the point.
	dst[len(dst)-printedDecimals-1] = '.'
	return bytes.TrimRight(dst, "0")
}

// split returns the digits before the point and the 17 after it, for a magnitude
// below 2^64.
func (x Extended) split() (whole, fraction uint64) {
	shift := uint(-x.exponent)
	var rest uint64
	switch {
	case shift <= 64:
		whole = x.mantissa >> shift
		fraction, rest = bits.Mul64(x.mantissa<<(64-shift), printedScale)
	case shift < 128:
		high, low := bits.Mul64(x.mantissa, printedScale)
		fraction, rest = high>>(shift-64), high<<(128-shift)|min(low, 1)
	}
	if roundsUp(fraction, rest) {
		fraction++
	}
	return whole + fraction/printedScale, fraction % printedScale
}
