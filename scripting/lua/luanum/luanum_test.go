package luanum

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseThenAppend(t *testing.T) {
	for text, want := range map[string]string{
		"010": "10", " -0x1F\n": "-31", "0x.8p1": "1", "1e14": "1e+14", "99999999999999": "99999999999999",
		".30000000000000004": "0.3", "1e-5": "1e-05", "-0": "-0", "1e999": "inf", "-nan": "-nan", "7\x00x": "7",
	} {
		f, ok := Parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, string(Append(nil, f)), text)
	}
	for _, text := range []string{"", " ", "-", "--1", "1_0", "0b1", "0x", "1e", "1 2", ".", "1.2.3"} {
		_, ok := Parse(text)
		assert.False(t, ok, text)
	}
}

func TestParseRoundsDecimalsAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		text := strconv.FormatUint(random.Uint64()>>random.IntN(64), 10)
		point := random.IntN(len(text) + 1)
		text = text[:point] + "." + text[point:]
		want, _ := strconv.ParseFloat(text, 64)
		got, ok := Parse(text)
		assert.True(t, ok && got == want, text)
	}
}

func TestPowRoundsCorrectly(t *testing.T) {
	for _, base := range []float64{10, 1.1, -0.3} {
		exact := big.NewRat(1, 1)
		for n := 1.0; n < 300; n++ {
			exact.Mul(exact, new(big.Rat).SetFloat64(base))
			want, _ := new(big.Rat).Inv(exact).Float64()
			assert.Equal(t, want, Pow(base, -n), "%v ^ -%v", base, n)
		}
	}
	assert.True(t, math.IsNaN(Pow(-8, 0.5)))
}

func TestPowRoundsAsItsPreciseSeriesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		x := math.Exp(random.NormFloat64() * math.Pow(10, 1-6*random.Float64()))
		y := (random.Float64() - 0.5) * math.Pow(10, 3-5*random.Float64()) / math.Log(x)
		power, scale := exp(log(x).times(wide{y, 0}))
		if got := Pow(x, y); got != math.Ldexp(power.high, scale) {
			t.Fatalf("%v ^ %v gave %v", x, y, got)
		}
	}
}

func TestAppendIntAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power < 1e18; power *= 10 {
		numbers = append(numbers, power-1, power, power+1, -power)
	}
	for n := range int64(1e4) {
		numbers = append(numbers, n, n*1e4+n, random.Int64()>>(n%63))
	}
	for i, n := range numbers {
		if got := AppendInt(append(make([]byte, 0, 16+i%9), 'x'), n); string(got) != "x"+strconv.FormatInt(n, 10) {
			t.Fatal(n, string(got))
		}
	}
}
