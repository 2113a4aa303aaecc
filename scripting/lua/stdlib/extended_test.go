package stdlib_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
)

// evaluateExtended returns an expression's value as text, or its error, on 2021-01-03 at 16:05:09.
func evaluateExtended(t *testing.T, expression string, args ...vm.Value) string {
	s := vm.New()
	stdlib.OpenExtended(s, func() time.Time { return time.Unix(1609689909, 5e8).In(time.FixedZone("east", 8*3600)) })
	program, err := vm.Compile("return tostring("+expression+")", "=test")
	require.NoError(t, err)
	results, err := s.Run(s.Instantiate(program), args...)
	if err != nil {
		require.IsType(t, new(vm.Error), err)
		return err.Error()
	}
	return results[0].String()
}

func TestExtendedLibraries(t *testing.T) {
	for expression, want := range map[string]string{
		`crypto.sha256("abc")`:                                          "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
		`crypto.sha256(("a"):rep(1e6))`:                                 "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0",
		`base64.encode(crypto.sha256("", true))`:                        "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
		`crypto.hmac("SHA256", "Jefe", "what do ya want for nothing?")`: "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
		`crypto.hmac("sha1", "Jefe", "what do ya want for nothing?")`:   "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79",
		`crypto.hmac("md5", "k", "v")`:                                  "test:1: bad argument #1 to 'hmac' (must be sha1, sha256 or sha512)",
		`crypto.sha256("key", "text")`:                                  "test:1: bad argument #2 to 'sha256' (boolean expected, got string)",
		`crypto.equal("a", "a") and not crypto.equal("a", "ab")`:        "true",

		`base64.encode("\251\255") .. base64.encode_url("\251\255")`:                       "+/8=-_8",
		`base64.decode("aGk=\r\n") .. base64.decode("aG\nk") .. base64.decode_url("Pz8_")`: "hihi???",
		`base64.decode("Pz8_")`: "test:1: bad argument #1 to 'decode' (illegal base64 data at input byte 3)",

		`os.time()`: "1609689909",
		`os.date()`: "Sun Jan  3 16:05:09 2021",
		`os.date("!%F %T Jan 2 %% %j %I%p %G-W%V-%u %U %W %w %s %z")`:  "2021-01-03 16:05:09 Jan 2 % 003 04PM 2020-W53-7 01 00 0 1609689909 +0000",
		`os.time(os.date("*t", 86399))`:                                "86399",
		`os.date("*t").wday`:                                           "1",
		`os.date("%F %H", os.time{year = 2023, month = 14, day = 30})`: "2024-03-01 12",
		`os.time{year = 2023, month = 1}`:                              "test:1: field 'day' missing in date table",
		`os.date("%F", 1609689909000)`:                                 "test:1: bad argument #2 to 'date' (must be in seconds, and before the year 10000)",
		`os.date("%Q")`:                                                `test:1: bad argument #1 to 'date' (invalid conversion specifier "%Q")`,

		`math.random(2^40, 2^40 + 1) >= 2^40`: "true",
	} {
		assert.Equal(t, want, evaluateExtended(t, expression), expression)
	}
}

func TestExtendedRandomRepeatsOnlyAfterASeed(t *testing.T) {
	const seeded = `math.randomseed(7) or math.random(2^30)`
	assert.Equal(t, evaluateExtended(t, seeded), evaluateExtended(t, seeded))
	const afterSeed = `(function() math.randomseed(7) end)()`
	var draws []string
	for range 2 {
		evaluateExtended(t, afterSeed+" or 0")
		draws = append(draws, evaluateExtended(t, `math.random(2^52)`))
	}
	assert.NotEqual(t, draws[0], draws[1])
}

func FuzzDate(f *testing.F) {
	f.Add("!%F %V %", 1e9)
	f.Fuzz(func(t *testing.T, format string, seconds float64) {
		evaluateExtended(t, "os.date(...)", vm.String(format), vm.Number(seconds))
	})
}
