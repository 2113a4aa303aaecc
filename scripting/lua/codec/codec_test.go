package codec_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/codec"
	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
	"moonbase/scripting/lua/vm/vmtest"
)

func newState(settings *codec.Settings) *vm.State {
	s := vm.New()
	stdlib.OpenShared(s, settings)
	return s
}

// failure is an expression for the message that a call raises.
func failure(call string) string { return "select(2, pcall(" + call + "))" }

// with is an expression for a cjson module that has one setting changed.
func with(setting string) string {
	return "(function(m) m." + setting + " return m end)(cjson.new())"
}

var cases = []struct{ expression, want string }{
	{`cjson.encode{{}, {k = {true, cjson.null}}, 1/3, 1700000000123456}`, `[{},{"k":[true,null]},0.33333333333333,1.7000000001235e+15]`},
	{`cjson.encode('a/"\\\n\1\127\200')`, `"a\/\"\\\n\u0001\u007f` + "\xc8\""},
	{`cjson.encode{[3] = 3}, cjson.encode{[0] = 0}, cjson.encode{[1700000000123] = 1}, cjson.encode{1, k = 2}`, `[null,null,3]|{"0":0}|{"1700000000123":1}|{"1":1,"k":2}`},
	{failure(`cjson.encode, {[11] = 1}`), "Cannot serialise table: excessively sparse array"},
	{failure(`cjson.encode, {type}`), "Cannot serialise function: type not supported"},
	{failure(`cjson.encode, {[true] = 1}`), "Cannot serialise boolean: table key must be a number or string"},
	{failure(`cjson.encode, 1/0`), "Cannot serialise number: must not be NaN or Inf"},
	{failure(`cjson.encode, (function(t) t[1] = t return t end){}`), "Cannot serialise, excessive nesting (1001)"},
	{failure(with(`encode_max_depth(2^31 - 1)`) + `.encode, (function(t) t[1] = t return t end){}`), "Cannot serialise, excessive nesting (7998)"},
	{with(`encode_sparse_array(true)`) + `.encode{[11] = 1}`, `{"11":1}`},
	{with(`encode_number_precision(3)`) + `.encode{math.pi, 12345}`, "[3.14,1.23e+04]"},
	{with(`encode_invalid_numbers("null")`) + `.encode(1/0)`, "null"},
	{with(`encode_invalid_numbers(true)`) + `.encode{0/0, -1/0}`, "[nan,-inf]"},
	{`cjson.encode_keep_buffer(), cjson.encode_sparse_array()`, "true|false|2|10"},
	{failure(`cjson.encode_number_precision, 15`), "bad argument #1 to '?' (expected integer between 1 and 14)"},
	{failure(`cjson.decode_invalid_numbers, "null"`), "bad argument #1 to '?' (invalid option 'null')"},

	{`cjson.decode('"\\u00e9\\ud83d\\ude00\\/\\n"')`, "é😀/\n"},
	{`unpack(cjson.decode("[0x10, +1, -5e3, 0.3e-3, 1e999, -Infinity, 007]"))`, "16|1|-5000|0.0003|inf|-inf|7"},
	{`cjson.decode(' {"a": 1, "a": [null]} ').a[1] == cjson.null`, "true"},
	{`#cjson.decode("[" .. ("1,"):rep(200) .. "1]"), cjson.decode("{" .. ('"a":1,'):rep(200) .. '"z":2}').z`, "201|2"},
	{`(function(t) t[4] = nil return #t end)(cjson.decode("[1,2,3,4,5]"))`, "3"},
	{`cjson.encode(` + with(`decode_array_with_array_mt(true)`) + `.decode('{"a":[]}'))`, `{"a":[]}`},
	{failure(`cjson.decode, "{bad"`), "Expected object key string but found invalid token at character 2"},
	{failure(`cjson.decode, "[1,]"`), "Expected value but found T_ARR_END at character 4"},
	{failure(`cjson.decode, '"\\ud83d"'`), "Expected value but found invalid unicode escape code at character 2"},
	{failure(`cjson.decode, '"ab'`), "Expected value but found unexpected end of string at character 4"},
	{failure(`cjson.decode, "1\0"`), "JSON parser does not support UTF-16 or UTF-32"},
	{failure(with(`decode_invalid_numbers(false)`) + `.decode, "01"`), "Expected value but found invalid number at character 1"},
	{failure(`cjson.decode, ("["):rep(1e5)`), "Found too many nested data structures (1001) at character 1001"},
	{failure(with(`decode_max_depth(2^31 - 1)`) + `.decode, ("["):rep(1e5)`), "Found too many nested data structures (7999) at character 7999"},

	{`cmsgpack.pack(127, 128, 256, 2^32, -32, -33, -129)`, "\x7f\xcc\x80\xcd\x01\x00\xcf\x00\x00\x00\x01\x00\x00\x00\x00\xe0\xd0\xdf\xd1\xff\x7f"},
	{`cmsgpack.pack(1.5, 0.1, nil, true, type)`, "\xca\x3f\xc0\x00\x00\xcb\x3f\xb9\x99\x99\x99\x99\x99\x9a\xc0\xc3\xc0"},
	{`cmsgpack.pack({}, {1, 2}, {a = false}, {[2] = "x"})`, "\x90\x92\x01\x02\x81\xa1a\xc2\x81\x02\xa1x"},
	{`cmsgpack.pack((function(t) t[1] = t return t end){})`, strings.Repeat("\x91", 16) + "\xc0"},
	{`cmsgpack.unpack(cmsgpack.pack(-2^40, nil, 0.1, 1.5, 65536, "x", true))`, "-1099511627776|nil|0.1|1.5|65536|x|true"},
	{`#cmsgpack.unpack(cmsgpack.pack(("x"):rep(70000))), #cmsgpack.unpack(cmsgpack.pack{("x"):rep(99):byte(1, -1)})`, "70000|99"},
	{`#cmsgpack.unpack("\147\1\192\3"), cmsgpack.unpack("\222\0\1\2\3")[2]`, "1|3"},
	{`cmsgpack.unpack_one("\1\2"), cmsgpack.unpack_limit("\1\2\3", 5, 1)`, "1|-1|2|3"},
	{failure(`cmsgpack.unpack, "\221\255\255\255\255"`), "Missing bytes in input."},
	{failure(`cmsgpack.unpack, "\196\0"`), "Bad data format in input."},
	{failure(`cmsgpack.unpack, "\129\192\1"`), "table index is nil"},
	{failure(`cmsgpack.unpack_one, "\1", 2`), "Start offset 2 greater than input length 1."},
	{failure(`cmsgpack.unpack, ("\145"):rep(1e5)`), "stack overflow (in function mp_decode_to_lua_array)"},
	{failure(`cmsgpack.unpack, ("\129"):rep(1e5)`), "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)"},

	{`struct.pack(">bHi3<I2sc2x", -1, 513, -3, 513, "hi", "xyz")`, "\xff\x02\x01\xff\xff\xfd\x01\x02hi\x00xy\x00"},
	{`struct.unpack("!bd>fLc0s", struct.pack("!bd>fLc0s", -2, 0.1, 1.5, 3, "abc", "z"))`, "-2|0.1|1.5|abc|z|38"},
	{`struct.size("bi"), struct.size("!4bi"), struct.size("!bd"), struct.unpack("B", "ab", 2)`, "5|8|16|98|3"},
	{failure(`struct.unpack, "i", "ab"`), "bad argument #2 to '?' (data string too short)"},
	{failure(`struct.unpack, "bc0", "\255"`), "bad argument #2 to '?' (data string too short)"},
	{failure(`struct.unpack, "s", "ab"`), "unfinished string in data"},
	{failure(`struct.pack, "y"`), "bad argument #1 to '?' (invalid format option 'y')"},
	{failure(`struct.size, "c99999999999"`), "integral size overflow"},
	{failure(`struct.size, "!3"`), "alignment 3 is not a power of 2"},
}

func TestCodecs(t *testing.T) {
	s := newState(new(codec.Settings))
	for _, c := range cases {
		assert.Equal(t, c.want, vmtest.Eval(s, "return "+c.expression), c.expression)
	}
}

func TestSettingsArePublishedAtCommit(t *testing.T) {
	const read = "return cjson.encode_max_depth(), cjson.decode_max_depth()"
	var settings codec.Settings
	first, second := newState(&settings), newState(&settings)
	first.SetGlobal("meanwhile", first.NewFunction(func(s *vm.State) int {
		return s.Return(s.String(vmtest.Eval(second, "cjson.decode_max_depth(7) "+read)))
	}))
	require.Equal(t, "1000|7|1000", vmtest.Eval(first, "cjson.encode_max_depth(5) return meanwhile(), cjson.decode_max_depth()"))
	require.Equal(t, "5|7", vmtest.Eval(second, read))

	vmtest.Eval(first, "cjson.encode_max_depth(6) error()")
	vmtest.Eval(first, "cjson.new().encode_max_depth(6)")
	require.Equal(t, "5|7", vmtest.Eval(first, read))

	settings.Reset()
	require.Equal(t, "1000|1000", vmtest.Eval(first, read))
}

// doubling is a small table that takes 8^15 steps to write out.
const doubling = `local t = {} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end `

func TestMemoryLimit(t *testing.T) {
	s := newState(new(codec.Settings))
	s.MemoryLimit = 1 << 20
	for _, call := range []string{
		`cjson.encode, t`,
		`cmsgpack.pack, t`,
		`cjson.decode, "[" .. ("{},"):rep(1e5)`,
		`cmsgpack.unpack, "\221\255\255\255\255" .. ("\144"):rep(1e5)`,
		`struct.pack, "sss", big, big, big`,
	} {
		got := vmtest.Eval(s, doubling+`local big = ("x"):rep(3e5) return (pcall(`+call+`))`)
		assert.Equal(t, "error: "+vm.ErrMemory.Error(), got, call)
	}
}

func TestLongCallsCanBeStopped(t *testing.T) {
	for _, call := range []string{
		`cjson.encode, t`,
		`cmsgpack.pack, t`,
		`cjson.decode, "[" .. ("1,"):rep(1e5)`,
		`cmsgpack.unpack, "\221\255\255\255\255" .. ("\1"):rep(1e5)`,
		`struct.size, ("x"):rep(1e5)`,
	} {
		s, polls := newState(new(codec.Settings)), 0
		s.Poll = func() error {
			if polls++; polls > 100 {
				return errors.New("stopped")
			}
			return nil
		}
		assert.Equal(t, "error: stopped", vmtest.Eval(s, doubling+"return (pcall("+call+"))"), call)
	}
}

// fuzzer runs source with two strings as its arguments. It may raise only
// inside a pcall, which does not catch a Go panic.
func fuzzer(f *testing.F, source string) func(t *testing.T, a, b string) string {
	s := newState(new(codec.Settings))
	program, err := vm.Compile(source, "@fuzz")
	require.NoError(f, err)
	main := s.Instantiate(program)
	return func(t *testing.T, a, b string) string {
		s.Begin()
		defer s.Reset(false)
		results, err := s.Run(main, s.String(a), s.String(b))
		require.NoError(t, err)
		return results[0].String()
	}
}

// FuzzJSON checks that whatever both decoders accept means the same to both.
func FuzzJSON(f *testing.F) {
	run := fuzzer(f, `local ok, v = pcall(cjson.decode, (...))
		if not ok then return "refused" end
		if type(v) == "string" then return "=" .. v end
		return select(2, pcall(cjson.encode, v))`)
	for _, seed := range []string{`{"a":[1,-2.5e3,null,true],"b":{}}`, `"\ud83d\ude00\n"`, `[0x1p4,nan]`, `"\u12`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := run(t, text, "")
		var value any
		if json.Unmarshal([]byte(text), &value) != nil || len(text) > 1000 {
			return
		}
		// Go replaces bad UTF-8 and lone surrogates.
		if want, ok := value.(string); ok && !strings.ContainsRune(want, '\uFFFD') {
			require.Equal(t, "="+want, got)
		} else if !ok && !strings.Contains(text, `\u`) {
			require.True(t, json.Valid([]byte(got)), got)
		}
	})
}

func FuzzMessagePack(f *testing.F) {
	run := fuzzer(f, `local ok, _, v = pcall(cmsgpack.unpack_one, (...))
		if not ok or v ~= v then return true end
		local packed, again = pcall(cmsgpack.unpack, cmsgpack.pack(v))
		return type(v) == "table" or packed and again == v`)
	for _, seed := range []string{"\x82\xa1a\x92\x01\xc0\x02\xc3", "\xd3\x80\x00\x00\x00\x00\x00\x00\x00", "\xdb\xff\xff\xff\xff", "\xca\x3f\xc0\x00\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) { require.Equal(t, "true", run(t, data, "")) })
}

// FuzzStruct checks that unpack reads as many bytes as size says.
func FuzzStruct(f *testing.F) {
	run := fuzzer(f, `local format, data = ...
		local sized, size = pcall(struct.size, format)
		local values = {pcall(struct.unpack, format, data)}
		pcall(struct.pack, format, unpack(values, 2, math.min(#values, 100)))
		return not (sized and values[1]) or values[#values] == size + 1`)
	f.Add(">!4bhi3c2", "0123456789abcdef")
	f.Add("Bc0sd", "\x02abc\x0001234567")
	f.Fuzz(func(t *testing.T, format, data string) { require.Equal(t, "true", run(t, format, data)) })
}

func BenchmarkCodecs(b *testing.B) {
	const document = `'{"user":"user:000123","views":17,"roles":["reader","buyer"],"page":"home"}'`
	for _, c := range []struct{ name, source string }{
		{"decode", "return cjson.decode(" + document + ")"},
		{"decode and encode", "return cjson.encode(cjson.decode(" + document + "))"},
		{"pack and unpack", `return cmsgpack.unpack(cmsgpack.pack{"bull:q:", 1700000000123, {delay = 0.5, attempts = 3}})`},
	} {
		b.Run(c.name, func(b *testing.B) { vmtest.Benchmark(b, newState(new(codec.Settings)), c.source) })
	}
}
