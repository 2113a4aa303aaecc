package codec

import (
	"fmt"
	"math"
	"strconv"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

// jsonEscapes is empty for a byte that stands for itself.
var jsonEscapes = func() (table [256]string) {
	for c := range table {
		if c < ' ' || c == 0x7f {
			table[c] = fmt.Sprintf(`\u%04x`, c)
		}
	}
	for i := range len(escapedBytes) {
		table[escapedBytes[i]] = `\` + escapeLetters[i:i+1]
	}
	return table
}()

// The bytes that have a short escape, and the letter of each.
const (
	escapedBytes  = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

type jsonEncoder struct {
	s        *vm.State
	options  *options
	out      *strbuf.Buffer
	lossless bool
}

func (m *jsonModule) encode(s *vm.State) int {
	m.begin(s)
	e := jsonEncoder{s, &m.options, strbuf.New(s), m.lossless()}
	e.value(s.Arg(1), nesting{})
	return s.Return(e.out.Finish())
}

func (e *jsonEncoder) refuse(v vm.Value, reason string) {
	e.s.Errorf("Cannot serialise %s: %s", vm.TypeName(v), reason)
}

func (e *jsonEncoder) value(v vm.Value, at nesting) {
	e.s.Tick(1)
	switch value := v.(type) {
	case vm.String:
		e.text(string(value))
	case vm.Number:
		e.number(v)
	case vm.Bool:
		e.out.Add(value.String())
	case *vm.Table:
		e.table(value, at)
	case *vm.NilType, *vm.UserData: // cjson.null is the only userdata.
		e.out.Add("null")
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *jsonEncoder) text(text string) {
	e.out.AddByte('"')
	for {
		plain := 0
		for plain < len(text) && jsonEscapes[text[plain]] == "" {
			plain++
		}
		if e.out.Add(text[:plain]); plain == len(text) {
			e.out.AddByte('"')
			return
		}
		e.out.Add(jsonEscapes[text[plain]])
		text = text[plain+1:]
	}
}

func (e *jsonEncoder) number(v vm.Value) {
	f, precision := float64(v.(vm.Number)), e.options[numberPrecision]
	finite := !math.IsNaN(f) && !math.IsInf(f, 0)
	switch {
	case finite && (precision == redisPrecision || e.lossless && luanum.IsExactInteger(f)):
		e.out.AddValue(v)
	case finite:
		format := byte('g')
		if precision == fullPrecision {
			if precision = -1; math.Abs(f) >= 1e-4 && math.Abs(f) < 1<<53 {
				format = 'f' // 'g' would give a million an exponent.
			}
		}
		e.out.Grow(2 * fullPrecision)
		e.out.Bytes = strconv.AppendFloat(e.out.Bytes, f, format, precision, 64)
	case e.options[encodeInvalid] == off:
		e.refuse(v, "must not be NaN or Inf")
	case e.options[encodeInvalid] == asNull:
		e.out.Add("null")
	case math.IsNaN(f):
		e.out.Add("nan")
	default:
		e.out.AddValue(v)
	}
}

func (e *jsonEncoder) table(t *vm.Table, at nesting) {
	if at.depth >= e.options[encodeDepth] || !at.fits(3) {
		e.s.Errorf("Cannot serialise, excessive nesting (%d)", at.depth+1)
	}
	if length, ok := e.arrayLength(t); ok {
		e.out.AddByte('[')
		for i := range length {
			if i > 0 {
				e.out.AddByte(',')
			}
			e.value(vm.GetInt(t, i+1), at.inside(false))
		}
		e.out.AddByte(']')
		return
	}
	e.out.AddByte('{')
	start := len(e.out.Bytes)
	for key, v := range e.s.Pairs(t) {
		if len(e.out.Bytes) > start {
			e.out.AddByte(',')
		}
		e.key(key)
		e.value(v, at.inside(true))
	}
	e.out.AddByte('}')
}

func (e *jsonEncoder) key(key vm.Value) {
	switch name := key.(type) {
	case vm.String:
		e.text(string(name))
	case vm.Number:
		e.out.AddByte('"')
		e.number(key)
		e.out.AddByte('"')
	default:
		e.refuse(key, "table key must be a number or string")
	}
	e.out.AddByte(':')
}

// arrayLength reports false for a table that is to be written as an object.
func (e *jsonEncoder) arrayLength(t *vm.Table) (int, bool) {
	meta := e.s.Metatable(t)
	marked := meta != nil && vm.Truthy(e.s.Index(meta, arrayMark))
	if marked && !e.lossless {
		return vm.Len(t), true
	}
	// Here the mark settles only an empty table, so that no key is dropped.
	count, highest, onlyIndexes := indexes(e.s, t)
	if ratio := e.options[sparseRatio]; ratio > 0 && highest > count*ratio && highest > e.options[sparseSafe] {
		if e.options[convertSparse] == off {
			e.refuse(t, "excessively sparse array")
		}
		return 0, false
	}
	return highest, highest > 0 || marked && onlyIndexes
}
