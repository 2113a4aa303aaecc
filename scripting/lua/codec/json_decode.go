package codec

import (
	"strings"

	"moonbase/scripting/lua/vm"
)

// jsonDecoder keeps its unfinished tables on the Lua stack, where the memory limit sees them.
type jsonDecoder struct {
	jsonScanner
	module *jsonModule
}

func (m *jsonModule) decode(s *vm.State) int {
	m.begin(s)
	text := s.CheckString(1)
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		s.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	s.Tick(len(text) / bytesPerTick)
	text, _, _ = strings.Cut(text, "\x00") // cjson reads a C string.
	d := jsonDecoder{jsonScanner{s: s, text: text, null: m.null, lenient: m.options[decodeInvalid] == on}, m}
	s.Push(d.value(d.next(), nesting{}))
	d.expect(d.next(), tokenEnd, "the end")
	return 1
}

func (d *jsonDecoder) expect(got, want token, description string) {
	if got != want {
		d.unexpected(got, description)
	}
}

func (d *jsonDecoder) unexpected(got token, want string) {
	d.s.Errorf("Expected %s but found %s at character %d", want, tokenNames[got], d.start+1)
}

func (d *jsonDecoder) value(first token, at nesting) vm.Value {
	switch first {
	case tokenString, tokenNumber, tokenBoolean, tokenNull:
		return d.scalar
	case tokenObjectBegin:
		return d.object(d.descend(at, true))
	case tokenArrayBegin:
		return d.array(d.descend(at, false))
	}
	d.unexpected(first, "value")
	return nil
}

// more reads what follows a member or an item, and reports whether that is a comma.
func (d *jsonDecoder) more(end token, description string) bool {
	d.s.Tick(1)
	next := d.next()
	if next != tokenComma {
		d.expect(next, end, description)
	}
	return next == tokenComma
}

func (d *jsonDecoder) descend(at nesting, keyed bool) nesting {
	at = at.inside(keyed)
	if at.depth > d.module.options[decodeDepth] || !at.fits(1) {
		d.s.Errorf("Found too many nested data structures (%d) at character %d", at.depth, d.at)
	}
	return at
}

func (d *jsonDecoder) object(at nesting) vm.Value {
	table := d.s.NewTable(0, 0)
	d.s.Push(table)
	if next := d.next(); next != tokenObjectEnd {
		for ; ; next = d.next() {
			d.expect(next, tokenString, "object key string")
			key := d.scalar
			d.expect(d.next(), tokenColon, "colon")
			d.s.Set(table, key, d.value(d.next(), at))
			if !d.more(tokenObjectEnd, "comma or object end") {
				break
			}
		}
	}
	return d.s.Pop()
}

func (d *jsonDecoder) array(at nesting) vm.Value {
	table := d.s.NewTable(0, 0)
	d.s.Push(table)
	if next := d.next(); next != tokenArrayEnd {
		for i := 1; ; i, next = i+1, d.next() {
			d.s.SetInt(table, i, d.value(next, at))
			if !d.more(tokenArrayEnd, "comma or array end") {
				break
			}
		}
	}
	if d.module.options[markArrays] == on {
		d.s.SetMetatable(table, d.module.arrayMeta)
	}
	return d.s.Pop()
}
