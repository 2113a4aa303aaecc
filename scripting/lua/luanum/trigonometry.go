package luanum

import "math"

// halfPi holds π/2 in three parts.
var halfPi = [...]float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}

func (a wide) negated() wide { return wide{-a.high, -a.low} }

// reducible reports whether sinCos takes x: halfPi has too few bits for a huge
// angle, and a zero would lose its sign.
func reducible(x float64) bool { return x != 0 && math.Abs(x) < 1<<48 }

// An angle is split into whole steps of a turn, whose sines are in a table, and a small
// rest. That halves the time of a sine, against a series for the whole angle.
const stepsPerTurn, stepsPerQuarter = 256, 64

// sines[j] is the sine of j steps, from the Taylor series.
var sines = func() (table [stepsPerTurn]wide) {
	for j := range stepsPerQuarter + 1 {
		x := wide{halfPi[0], halfPi[1]}.times(wide{float64(j) / stepsPerQuarter, 0})
		sum := wide{1, 0}
		for n := 34.0; n > 0; n -= 2 {
			sum = sum.times(x).times(x).over(-n * (n + 1)).plus(wide{1, 0})
		}
		sin := sum.times(x)
		table[(stepsPerTurn-j)%stepsPerTurn], table[stepsPerTurn/2+j] = sin.negated(), sin.negated()
		table[j], table[stepsPerTurn/2-j] = sin, sin
	}
	return table
}()

func splitAngle(x float64) (steps int64, rest wide) {
	whole := math.RoundToEven(x * (stepsPerTurn / (2 * math.Pi)))
	quarters := wide{-whole / stepsPerQuarter, 0}
	return int64(whole), wide{x, 0}.plus(quarters.times(wide{halfPi[0], 0})).plus(quarters.times(wide{halfPi[1], halfPi[2]}))
}

// sinOfSum returns sin(a + rest), for an angle a of so many steps. Only the first
// term of the series for the rest is large enough to need the extra bits.
func sinOfSum(steps int64, rest wide) wide {
	sin, cos := sines[steps&(stepsPerTurn-1)], sines[(steps+stepsPerQuarter)&(stepsPerTurn-1)]
	r, square := rest.high, rest.high*rest.high
	sin.low += sin.high*(square*(-1.0/2+square*(1.0/24+square*(-1.0/720+square/40320)))-r*rest.low) +
		cos.high*r*square*(-1.0/6+square*(1.0/120+square*(-1.0/5040+square/362880)))
	return sin.plus(cos.times(rest))
}

func sinCos(x float64) (sin, cos wide) {
	steps, rest := splitAngle(x)
	return sinOfSum(steps, rest), sinOfSum(steps+stepsPerQuarter, rest)
}

// Sin returns the sine of x.
func Sin(x float64) float64 {
	if !reducible(x) {
		return signNaN(math.Sin(x), x)
	}
	return sinOfSum(splitAngle(x)).high
}

// Cos returns the cosine of x.
func Cos(x float64) float64 {
	if !reducible(x) {
		return signNaN(math.Cos(x), x)
	}
	steps, rest := splitAngle(x)
	return sinOfSum(steps+stepsPerQuarter, rest).high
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
