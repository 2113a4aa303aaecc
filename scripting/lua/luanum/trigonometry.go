package luanum

import "math"

// halfPi holds π/2 in three parts.
var halfPi = [...]float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}

// inverseFactorials[n] is 1/n!.
var inverseFactorials = func() (table [22]wide) {
	table[0] = wide{1, 0}
	for n := 1; n < len(table); n++ {
		table[n] = table[n-1].over(float64(n))
	}
	return table
}()

func (a wide) negated() wide { return wide{-a.high, -a.low} }

// reducible reports whether sinCos takes x: halfPi has too few bits for a huge
// angle, and a zero would lose its sign.
func reducible(x float64) bool { return x != 0 && math.Abs(x) < 1<<48 }

// sinCos sums the Taylor series for what is left of x after whole quarter turns.
func sinCos(x float64) (sin, cos wide) {
	quarters := math.Round(x * (2 / math.Pi))
	rest := wide{x, 0}
	for _, part := range halfPi {
		rest = rest.plus(wide{-quarters, 0}.times(wide{part, 0}))
	}
	step := rest.times(rest).negated()
	n := len(inverseFactorials) - 2
	for ; n >= 8; n -= 2 { // These terms are too small to need the extra bits.
		cos.high = cos.high*step.high + inverseFactorials[n].high
		sin.high = sin.high*step.high + inverseFactorials[n+1].high
	}
	for ; n >= 0; n -= 2 {
		cos = cos.times(step).plus(inverseFactorials[n])
		sin = sin.times(step).plus(inverseFactorials[n+1])
	}
	sin = sin.times(rest)
	for range int64(quarters) & 3 {
		sin, cos = cos, sin.negated()
	}
	return sin, cos
}

// Sin returns the sine of x.
func Sin(x float64) float64 {
	if !reducible(x) {
		return signNaN(math.Sin(x), x)
	}
	sin, _ := sinCos(x)
	return sin.high
}

// Cos returns the cosine of x.
func Cos(x float64) float64 {
	if !reducible(x) {
		return signNaN(math.Cos(x), x)
	}
	_, cos := sinCos(x)
	return cos.high
}

// Tan returns the tangent of x.
func Tan(x float64) float64 {
	if !reducible(x) {
		return signNaN(math.Tan(x), x)
	}
	sin, cos := sinCos(x)
	guess := sin.high / cos.high
	return guess + sin.plus(cos.times(wide{-guess, 0})).high/cos.high
}

// angle refines Go's angle of the point (x, y) by one step of Newton's method.
func angle(y, x wide) float64 {
	guess := math.Copysign(math.Atan2(y.high, x.high), y.high)
	if size := math.Abs(x.high) + math.Abs(y.high); !reducible(guess) || size > 1e290 || size < 1e-290 {
		return guess
	}
	sin, cos := sinCos(guess)
	return guess + y.times(cos).plus(x.times(sin).negated()).high/(x.high*cos.high+y.high*sin.high)
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 { return signNaN(angle(wide{y, 0}, wide{x, 0}), x, y) }

// otherLeg returns the square root of 1 - x².
func otherLeg(x float64) wide {
	square := wide{x, 0}.times(wide{-x, 0}).plus(wide{1, 0})
	root := math.Sqrt(square.high)
	if root == 0 {
		return wide{}
	}
	return normalize(root, (math.FMA(-root, root, square.high)+square.low)/(2*root))
}

// Asin returns the arc sine of x.
func Asin(x float64) float64 {
	if !(math.Abs(x) <= 1) {
		return signNaN(math.NaN(), x, math.NaN())
	}
	return angle(wide{x, 0}, otherLeg(x))
}

// Acos returns the arc cosine of x.
func Acos(x float64) float64 {
	if !(math.Abs(x) <= 1) {
		return Asin(x)
	}
	return angle(otherLeg(x), wide{x, 0})
}
