package codec

import (
	"strings"

	"moonbase/scripting/vm"
)

// jsonDecoder pushes each value that it reads on the Lua stack.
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
	d.value(d.next(), nesting{})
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

func (d *jsonDecoder) value(first token, at nesting) {
	d.s.Tick(1)
	switch first {
	case tokenString, tokenNumber, tokenBoolean, tokenNull:
		d.s.Push(d.scalar)
	case tokenObjectBegin:
		d.object(d.descend(at, true))
	case tokenArrayBegin:
		d.array(d.descend(at, false))
	default:
		d.unexpected(first, "value")
	}
}

func (d *jsonDecoder) descend(at nesting, keyed bool) nesting {
	at = at.inside(keyed)
	if at.depth > d.module.options[decodeDepth] || !at.fits(1) {
		d.s.Errorf("Found too many nested data structures (%d) at character %d", at.depth, d.at)
	}
	return at
}

func (d *jsonDecoder) object(at nesting) {
	table := newFiller(d.s, true)
	if next := d.next(); next != tokenObjectEnd {
		for ; ; next = d.next() {
			d.expect(next, tokenString, "object key string")
			d.s.Push(d.scalar)
			d.expect(d.next(), tokenColon, "colon")
			d.value(d.next(), at)
			table.added()
			if next = d.next(); next != tokenComma {
				break
			}
		}
		d.expect(next, tokenObjectEnd, "comma or object end")
	}
	table.finish()
}

func (d *jsonDecoder) array(at nesting) {
	table := newFiller(d.s, false)
	if next := d.next(); next != tokenArrayEnd {
		for ; ; next = d.next() {
			d.value(next, at)
			table.added()
			if next = d.next(); next != tokenComma {
				break
			}
		}
		d.expect(next, tokenArrayEnd, "comma or array end")
	}
	if t := table.finish(); d.module.options[markArrays] == on {
		d.s.SetMetatable(t, d.module.arrayMeta)
	}
}
