package number

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func extended(t *testing.T, text string) Extended {
	x, ok := ParseExtended([]byte(text))
	require.True(t, ok, text)
	return x
}

func (x Extended) big() *big.Float {
	f := new(big.Float).SetUint64(x.mantissa)
	if x.negative {
		f.Neg(f)
	}
	return f.SetMantExp(f, int(x.exponent))
}

func TestExtendedSums(t *testing.T) {
	for _, c := range [][3]string{
		{"0.1", "0.2", "0.3"}, {"10.50", "0.1", "10.6"}, {"5.0e3", "2.0e2", "5200"}, {"1", "-1", "0"},
		{"0", "-1e-30", "0"}, {"0x1.8", "+.5", "2"}, {"0e99999", "1.", "1"}, {"017", "0.0", "17"},
		{"1000", "1.8", "1001.79999999999999999"}, {"-1e20", "1", "-100000000000000000000"},
		{"0.999999999999999999", "0", "1"},
	} {
		assert.Equal(t, c[2], string(AppendExtended(nil, extended(t, c[0]).Add(extended(t, c[1])))), c)
	}
	assert.True(t, extended(t, "1e4932").Add(extended(t, "1e4932")).IsInf())
	assert.True(t, extended(t, "inf").Add(extended(t, "-Infinity")).IsInf())
	assert.Equal(t, MaxExtended(), extended(t, string(AppendExtended(nil, MaxExtended()))))
}

func TestParseExtendedRefuses(t *testing.T) {
	for _, text := range []string{
		"", "-", ".", " 1", "1 ", "1\n", "nan", "1e", "1_0", "0b1", "1p3", "0x", "1/2", "1.2.3", "--1", "1\x00",
		"1e4933", "1e-4960", "1e999999999", "1e-999999999", "1e99999999999999999999", strings.Repeat("0", 5120),
	} {
		_, ok := ParseExtended([]byte(text))
		assert.False(t, ok, "%q", text)
	}
}

// checkExtended compares reading, adding, ordering and printing with math/big.
func checkExtended(t *testing.T, a, b string) {
	x, okX := ParseExtended([]byte(a))
	y, okY := ParseExtended([]byte(b))
	sum := x.Add(y)
	if !okX || !okY || sum.IsInf() {
		return
	}
	if x.mantissa != 0 {
		exact, _ := new(big.Rat).SetString(a)
		require.Zero(t, new(big.Float).SetPrec(64).SetRat(exact).Cmp(x.big()), a)
	}
	want := new(big.Float).Add(x.big(), y.big())
	require.Zero(t, want.Cmp(sum.big()), "%s + %s", a, b)
	require.Equal(t, x.big().Cmp(y.big()), x.Compare(y), "%s, %s", a, b)
	text := strings.TrimSuffix(strings.TrimRight(want.Text('f', 17), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	require.Equal(t, text, string(AppendExtended(nil, sum)), "%s + %s", a, b)
}

func TestExtendedAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func() string {
		sign, n := "-"[:r.IntN(2)], r.Uint64()>>r.IntN(65)
		switch r.IntN(4) {
		case 0: // Few bits, which make ties.
			return fmt.Sprintf("%s0x%xp%d", sign, uint64(1)<<r.IntN(64)|uint64(r.IntN(4)), r.IntN(140)-100)
		case 1:
			return fmt.Sprintf("%s%de%d", sign, n, r.IntN(50)-40)
		}
		return fmt.Sprintf("%s%d.%0*d", sign, n*uint64(r.IntN(2)), r.IntN(20), r.Uint64()>>r.IntN(65))
	}
	for range 5000 {
		checkExtended(t, random(), random())
	}
}

func FuzzExtended(f *testing.F) {
	f.Add("1.5", "-0x1p-70")
	f.Add("12e30", ".001")
	f.Fuzz(checkExtended)
}

func TestExtendedAllocatesNothing(t *testing.T) {
	text := []byte("1001.79999999999999999")
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		x, _ := ParseExtended(text)
		AppendExtended(make([]byte, 0, 48), x.Add(x))
	}))
}
