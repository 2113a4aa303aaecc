package number

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{
		"", "-", "0", "-0", "+1", "01", " 1", "1 ", "1a", "-17", "1.0", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "18446744073709551617",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		got, ok := ParseInt([]byte(text))
		if assert.Equal(t, err == nil && strconv.FormatInt(want, 10) == text, ok) && ok {
			assert.Equal(t, want, got)
			back, fits := ExtendedOf(got).Int64()
			assert.True(t, fits)
			assert.Equal(t, want, back)
		}
	})
}

func TestParseFloat(t *testing.T) {
	for text, want := range map[string]float64{
		"1.5": 1.5, "+.5": 0.5, "5.": 5, "1E3": 1000, "007": 7, "0x1.8": 1.5, "0x1p4": 16, "0e999": 0, "5e-324": 5e-324,
		"inf": math.Inf(1), "-Infinity": math.Inf(-1),
	} {
		got, ok := ParseFloat([]byte(text))
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", ".", " 1", "1 ", "nan", "1_0", "1e", "0x", "1e309", "1e-400", "0xap-2000", "1\x00"} {
		_, ok := ParseFloat([]byte(text))
		assert.False(t, ok, "%q", text)
	}
}

func TestAppendFloat(t *testing.T) {
	for f, want := range map[float64]string{
		0: "0", -3: "-3", 0.1: "0.1", 1e15: "1000000000000000", 1e30: "1e+30", 1e-6: "0.000001", 1e-7: "1e-7",
		math.MaxFloat64: "1.7976931348623157e+308", math.Inf(-1): "-inf", math.NaN(): "nan",
	} {
		assert.Equal(t, want, string(AppendFloat(nil, f)))
	}
}

func FuzzFloatRoundTrip(f *testing.F) {
	for _, text := range []string{"0.1", "-0", "1e22", "123456789.125e-20", "0x1p-1074", "inf"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if want, ok := ParseFloat([]byte(text)); ok {
			got, ok := ParseFloat(AppendFloat(nil, want))
			assert.True(t, ok)
			assert.Equal(t, math.Float64bits(want), math.Float64bits(got))
		}
	})
}

func TestPlainNumbersRoundAsStrconvDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		text := make([]byte, 1+rng.IntN(21))
		for i := range text {
			text[i] = "00000123456789012345678901234567899.-"[rng.IntN(37)]
		}
		want, err := strconv.ParseFloat(string(text), 64)
		if got, ok := ParseFloat(text); ok != (err == nil) || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s gave %v, %v", text, got, ok)
		}
	}
}
