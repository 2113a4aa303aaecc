package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/luanum"
)

const (
	slabValues = 64
	slabBytes  = 2048
	// smallString is the longest string that shares a slab. One live value keeps
	// its whole slab alive, so a slab must not hold on to much.
	smallString = 128
)

// slabs are blocks from which values are cut, so that most need no allocation
// of their own. Numbers and headers are taken from the end. They save 21% on calls and on json.
type slabs struct {
	numbers     []float64
	numbersLeft int
	headers     []string
	text        []byte
	written     int // How much of text is taken.
	// exactIntegers is set by PrintExactIntegers.
	exactIntegers bool
}

// firstSlabs hold the first numbers and string headers of each run that calls
// Begin. No value outlives such a run, so the next can overwrite them, and a
// short one leaves the collector nothing. Text is never overwritten: Go code may
// keep the strings that it gets. They save 6% on bucket and unlock.
type firstSlabs struct {
	numbers [16 * slabValues]float64
	headers [4 * slabValues]string
}

var anyString lua.LValue = lua.LString("")

// smallIntegers save 3% on a loop over string.byte.
var smallIntegers = func() (values [1024]lua.LValue) {
	for i := range values {
		values[i] = lua.LNumber(i)
	}
	return values
}()

// Number returns f as a Lua value. Its float is a new one, as overwriteNumber requires.
func (s *State) Number(f float64) lua.LValue {
	if s.numbersLeft == 0 {
		s.numbers, s.numbersLeft = make([]float64, slabValues), slabValues
	}
	s.numbersLeft--
	p := &s.numbers[s.numbersLeft]
	*p = f
	return box(lua.LNumber(0), p)
}

// Int returns n as a Lua value.
func (s *State) Int(n int) lua.LValue {
	if uint(n) < uint(len(smallIntegers)) {
		return smallIntegers[n]
	}
	return s.Number(float64(n))
}

// String returns text as a Lua value, without copying its bytes. For a part of
// a longer string use Substring.
func (s *State) String(text string) lua.LValue {
	s.account(slotBytes + len(text))
	if len(text) > smallString {
		s.longest = max(s.longest, len(text))
		return lua.LString(text)
	}
	return s.shortString(text)
}

func (s *State) shortString(text string) lua.LValue {
	if len(s.headers) == 0 {
		s.headers = make([]string, slabValues)
	}
	p := &s.headers[len(s.headers)-1]
	*p, s.headers = text, s.headers[:len(s.headers)-1]
	return box(anyString, p)
}

// CopyString returns a copy of b as a Lua string.
func (s *State) CopyString(b []byte) lua.LValue {
	if len(b) > smallString {
		return s.String(string(b))
	}
	s.used += slotBytes + len(b)
	return s.shortString(s.keep(append(s.room(len(b)), b...)))
}

// Substring returns text[from:to] as a Lua value. It copies where sharing would
// keep alive much more memory than the limit is told of.
func (s *State) Substring(text string, from, to int) lua.LValue {
	if len(text) > smallString && to-from < len(text) {
		return s.CopyString(Bytes(text[from:to]))
	}
	return s.String(text[from:to])
}

// room returns an empty buffer in the text slab with space for n bytes, at most
// slabBytes. Pass it to keep before anything else uses the slab.
func (s *State) room(n int) []byte {
	if len(s.text)-s.written < n {
		s.text, s.written = make([]byte, slabBytes), 0
	}
	return s.text[s.written:s.written]
}

func (s *State) keep(b []byte) string {
	s.written += len(b)
	return View(b)
}

// numberBytes is the longest that a printed number can be.
const numberBytes = 24

// PrintExactIntegers makes every conversion of a number to text keep all the digits of
// a whole number up to 2^53, where Lua 5.1 keeps 14.
func (s *State) PrintExactIntegers() { s.exactIntegers = true }

// AppendNumber prints f as tostring does.
func (s *State) AppendNumber(dst []byte, f float64) []byte {
	if s.exactIntegers && f != 0 && luanum.IsExactInteger(f) {
		return luanum.AppendInt(dst, int64(f))
	}
	return luanum.Append(dst, f)
}

// ToString returns the text of a string or a number.
func (s *State) ToString(v lua.LValue) (string, bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return s.keep(s.AppendNumber(s.room(numberBytes), float64(v))), true
	}
	return "", false
}

// ToNumber returns the value of a number, or of a string that reads as one.
func ToNumber(v lua.LValue) (float64, bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return luanum.Parse(string(v))
	}
	return 0, false
}

// AsNumber is Lua's tonumber. It passes Go's nil through.
func (s *State) AsNumber(v lua.LValue) lua.LValue {
	switch text := v.(type) {
	case lua.LNumber, nil:
		return v
	case lua.LString:
		s.Tick(len(text) / 16)
		if f, ok := luanum.Parse(string(text)); ok {
			return s.Number(f)
		}
	}
	return lua.LNil
}

// AsString is Lua's tostring for a string or a number. For the rest it returns Go's nil.
func (s *State) AsString(v lua.LValue) lua.LValue {
	if _, ok := v.(lua.LString); ok {
		return v
	}
	if text, ok := s.ToString(v); ok {
		return s.String(text)
	}
	return nil
}

// Truncate converts f to an integer as C does on x86-64, where whatever is out
// of range becomes the lowest integer.
func Truncate(f float64) int {
	if f >= math.MinInt && f < math.MaxInt {
		return int(f)
	}
	return math.MinInt
}

// IsNil is a faster v == lua.LNil.
func IsNil(v lua.LValue) bool {
	_, ok := v.(*lua.LNilType)
	return ok
}

// Truthy reports whether v is neither nil nor false.
func Truthy(v lua.LValue) bool {
	if b, ok := v.(lua.LBool); ok {
		return bool(b)
	}
	return !IsNil(v)
}

// TypeName returns what Lua's type function does.
func TypeName(v lua.LValue) string { return v.Type().String() }

var typeNames = func() (names [lua.LTChannel]lua.LValue) {
	for kind := range lua.LTChannel {
		names[kind] = lua.LString(kind.String())
	}
	return names
}()

// TypeOf is TypeName as a Lua value.
func TypeOf(v lua.LValue) lua.LValue { return typeNames[v.Type()] }
