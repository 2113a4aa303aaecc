package luanum

import "math"

// The functions of this file and the next give the C library's last bit in all
// but rare cases. Go's are often one bit off, which is enough to change
// math.floor(math.log(x) / math.log(10)).

// Unsigned converts f to an unsigned long as C does on x86-64.
func Unsigned(f float64) uint64 {
	switch {
	case f >= 1<<64:
		return 0
	case f >= 0:
		return uint64(f)
	case f >= math.MinInt64:
		return uint64(int64(f))
	}
	return 1 << 63
}

// signNaN gives a NaN result the sign that shows when C prints it: that of a
// NaN argument, and otherwise minus.
func signNaN(result float64, arguments ...float64) float64 {
	if !math.IsNaN(result) {
		return result
	}
	for _, argument := range arguments {
		if math.IsNaN(argument) {
			return argument
		}
	}
	return math.Copysign(result, -1)
}

// Sqrt returns the square root of x.
func Sqrt(x float64) float64 { return signNaN(math.Sqrt(x), x) }

// Fmod returns the remainder of x / y, with the sign of x. Its case for integers
// saves 85% on a loop of them.
func Fmod(x, y float64) float64 {
	if a, b := int64(x), int64(y); float64(a) == x && float64(b) == y && b != 0 && max(x, y) < 1<<63 {
		return math.Copysign(float64(a%b), x)
	}
	return signNaN(math.Mod(x, y), x, y)
}

// Exp and Log look up the nearest of these many points in each doubling, and
// cover the short way from there with a few terms of a series. That saves 89% on
// a loop of them, against exp and log.
const tableSteps = 128

// powersOfTwo[j] is 2^(j/tableSteps).
var powersOfTwo = func() (table [tableSteps]wide) {
	for j := range table {
		fraction, scale := exp(ln2.times(wide{float64(j) / tableSteps, 0}))
		table[j] = fraction.times(wide{math.Ldexp(1, scale), 0})
	}
	return table
}()

// logarithms[j] holds about tableSteps/j, and the exact logarithm of its inverse.
var logarithms = func() (table [tableSteps*3/2 + 1]struct {
	factor float64
	log    wide
}) {
	for j := tableSteps * 3 / 4; j < len(table); j++ {
		if table[j].factor = tableSteps / float64(j); j != tableSteps {
			table[j].log = log(table[j].factor).negated()
		}
	}
	return table
}()

// Exp returns e^x.
func Exp(x float64) float64 {
	if !(math.Abs(x) < 750) {
		return signNaN(math.Exp(x), x)
	}
	fraction, scale := quickExp(wide{x, 0})
	return math.Ldexp(fraction.high, scale)
}

// quickError bounds the relative error of quickExp and the absolute error of
// quickLog, with a few bits to spare.
const quickError = 0x1p-64

// quickExp is exp to within quickError.
func quickExp(x wide) (fraction wide, scale int) {
	steps := math.RoundToEven(x.high * (tableSteps / math.Ln2))
	rest := ln2.times(wide{-steps / tableSteps, 0}).plus(x)
	r := rest.high
	rest.low += r * r * (1.0/2 + r*(1.0/6+r*(1.0/24+r*(1.0/120+r/720))))
	j := int(steps) & (tableSteps - 1)
	return powersOfTwo[j].times(rest).plus(powersOfTwo[j]), (int(steps) - j) / tableSteps
}

// Log returns the natural logarithm of x.
func Log(x float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x <= 0 || math.IsInf(x, 1):
		return math.Log(x)
	}
	return quickLog(x).high
}

// quickLog is log to within quickError.
func quickLog(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < 0.75 {
		fraction, exponent = 2*fraction, exponent-1
	}
	point := &logarithms[int(fraction*tableSteps+0.5)]
	rest := wide{fraction, 0}.times(wide{point.factor, 0}).plus(wide{-1, 0})
	r := rest.high
	rest.low += r*r*(-1.0/2+r*(1.0/3+r*(-1.0/4+r*(1.0/5+r*(-1.0/6+r*(1.0/7-r/8)))))) - r*rest.low
	return ln2.times(wide{float64(exponent), 0}).plus(point.log).plus(rest)
}

// Log10 returns the decimal logarithm of x. It rounds where the C library
// does, which is exact for powers of ten but not always nearest.
func Log10(x float64) float64 {
	if !(x > 0) || math.IsInf(x, 1) {
		return Log(x)
	}
	const log2High, log2Low = 0x1.34413509f6p-2, 0x1.9fef311f12b36p-42
	fraction, exponent := math.Frexp(x)
	if exponent > 0 {
		fraction, exponent = 2*fraction, exponent-1
	}
	k := float64(exponent)
	return float64(k*log2Low) + float64(math.Log10E*Log(fraction)) + float64(k*log2High)
}

// saturated is the x past which e^-x is too small to matter beside e^x.
const saturated = 22

// halfExp returns e^x / 2, even where e^x overflows.
func halfExp(x float64) float64 {
	if e := Exp(x); !math.IsInf(e, 1) {
		return e / 2
	}
	root := Exp(x / 2)
	return root / 2 * root
}

// Sinh returns the hyperbolic sine of x. Like Cosh and Tanh, it uses the same
// identities as the C library, and so rounds in the same places.
func Sinh(x float64) float64 {
	size := math.Abs(x)
	if !(size < saturated) {
		return math.Copysign(halfExp(size), x)
	}
	t := math.Expm1(size)
	if size < 1 {
		return math.Copysign((2*t-t*t/(t+1))/2, x)
	}
	return math.Copysign((t+t/(t+1))/2, x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float64) float64 {
	size := math.Abs(x)
	switch {
	case size < math.Ln2/2:
		t := math.Expm1(size)
		return 1 + t*t/(2*(1+t))
	case size < saturated:
		t := Exp(size)
		return t/2 + 0.5/t
	}
	return signNaN(halfExp(size), x)
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float64) float64 {
	size := math.Abs(x)
	switch {
	case size < 1:
		t := math.Expm1(-2 * size)
		return math.Copysign(t/(t+2), x)
	case size < saturated:
		return math.Copysign(1-2/(math.Expm1(2*size)+2), x)
	}
	return signNaN(math.Tanh(x), x)
}
