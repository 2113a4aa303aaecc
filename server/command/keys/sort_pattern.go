package keys

import (
	"bytes"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

// sortPattern is the argument of SORT's BY or GET. It is "#" for the element
// itself, or names a string as "prefix*suffix" or a hash's field as
// "prefix*suffix->field", with the element in place of the star.
type sortPattern struct {
	self, namesKeys       bool
	prefix, suffix, field []byte
	key                   []byte // Room to build a name.
}

func parseSortPattern(arg []byte) sortPattern {
	p := sortPattern{self: string(arg) == "#"}
	p.prefix, p.suffix, p.namesKeys = bytes.Cut(arg, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, field
	}
	return p
}

// lookup returns what the pattern gives for an element, which is nil only if
// there is no such thing.
func (p *sortPattern) lookup(db keyspace.DB, element []byte) []byte {
	b, found := element, p.self
	if p.namesKeys {
		p.key = append(append(append(p.key[:0], p.prefix...), element...), p.suffix...)
		switch it := db.Lookup(p.key); {
		case it.Type() == value.String && p.field == nil:
			b, found = command.StringOf(it), true
		case it.Type() == value.Hash && p.field != nil:
			h := hash.Hash(it.Value())
			b, found = h.Get(p.field)
		}
	}
	switch {
	case !found:
		return nil
	case b == nil:
		return []byte{}
	}
	return b
}
