package rdb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/number"
	"moonbase/datatypes/packed"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// decoder builds values through their handles. It reuses all its buffers, so a
// value that stays packed costs no allocation.
type decoder struct {
	input
	version Version
	// value is the result, whose Packed holds until the next is read.
	value value.Value
	edit  value.Edit

	packed        []byte // the memory that value.Packed starts from
	blob          []byte // the string that a cursor walks
	first, second []byte // the two halves of a pair
	names, fields elements
	scores        []float64
	integers      []int64
	seen          packed.Filter
}

// A node of typeListListpacks is one of these.
const (
	nodeSingle = 1
	nodePacked = 2
)

// readValue reads d.value, and returns None for a collection without elements.
func (d *decoder) readValue(encoding byte) value.Type {
	if encoding == typeString {
		d.blob = d.appendString(d.blob[:0])
		d.value = str.Of(d.blob)
		return value.String
	}
	d.value, d.seen = value.Value{Packed: d.packed[:0], Edit: &d.edit}, packed.Filter{}
	t := d.readCollection(encoding)
	if d.value.Large != nil {
		return t
	}
	if d.packed = d.value.Packed; len(d.packed) == 0 {
		return value.None
	}
	return t
}

var layouts = [...]layout{
	typeList: plain, typeListZiplist: ziplist,
	typeSet: plain, typeSetListpack: listpack,
	typeZSetZiplist: ziplist, typeZSetListpack: listpack,
	typeHash: plain, typeHashZipmap: zipmap, typeHashZiplist: ziplist, typeHashListpack: listpack,
}

func (d *decoder) readCollection(encoding byte) value.Type {
	if d.version == versionValkey && encoding > typeValkeyHashExpiry ||
		d.version != versionValkey && encoding == typeValkeyHashExpiry {
		d.fail("value type %d is %w", encoding, ErrUnsupported)
	}
	switch encoding {
	case typeList, typeListZiplist:
		d.readListElements(layouts[encoding])
		return value.List
	case typeListZiplists, typeListListpacks:
		d.readListNodes(encoding)
		return value.List
	case typeSetIntset:
		d.readIntset()
		return value.Set
	case typeSet, typeSetListpack:
		d.readSet(layouts[encoding])
		return value.Set
	case typeZSetText, typeZSet:
		d.readZSet(encoding)
		return value.ZSet
	case typeZSetZiplist, typeZSetListpack:
		d.readPackedZSet(layouts[encoding])
		return value.ZSet
	case typeHash, typeHashZipmap, typeHashZiplist, typeHashListpack:
		d.readHash(layouts[encoding])
		return value.Hash
	case typeValkeyHashExpiry, typeHashExpiry, typeHashListpackExpiry:
		d.readHashWithDeadlines(encoding)
		return value.Hash
	case typeStream1, typeStream2, typeStream3, typeStream4, typeStream5:
		d.readStream(encoding)
		return value.Stream
	case typeModule:
		d.fail("module type %s is %w", d.readModuleName(), ErrUnsupported)
	case typeArray:
		d.fail("the array type is %w", ErrUnsupported)
	}
	panic(d.errorf("value type %d is %w", encoding, ErrUnsupported))
}

func (d *decoder) readListElements(l layout) {
	c := d.open(l, 1)
	for c.more() {
		(*list.List)(&d.value).Load(c.bytes(&d.first))
	}
}

func (d *decoder) readListNodes(encoding byte) {
	for range d.count() {
		if encoding == typeListZiplists {
			d.readListElements(ziplist)
			continue
		}
		switch kind := d.length(); kind {
		case nodePacked:
			d.readListElements(listpack)
		case nodeSingle:
			d.blob = d.appendString(d.blob[:0])
			(*list.List)(&d.value).Push(list.Tail, d.blob)
		default:
			d.fail("invalid list node of kind %d", kind)
		}
	}
}

func (d *decoder) mustBeNew(added bool, name []byte) {
	if !added {
		d.fail("%.200q occurs twice", name)
	}
}

func (d *decoder) readSet(l layout) {
	s, c := (*set.Set)(&d.value), d.open(l, 1)
	for s.Reserve(c.expected()); c.more(); {
		member := c.bytes(&d.first)
		d.mustBeNew(s.Load(&d.seen, member), member)
	}
}

// readIntset reads the width and the count of some integers, and then those in ascending order.
func (d *decoder) readIntset() {
	d.blob = slices.Grow(d.appendString(d.blob[:0]), 8) // So that a word can be read at each element.
	c := cursor{in: &d.input, layout: intset, rest: d.blob}
	width, count := c.uint32(), c.uint32()
	c.check(width == 2 || width == 4 || width == 8, "element size")
	c.check(width*count == len(c.rest), "element count")
	integers, padded := d.integers[:0], c.rest[:len(c.rest)+8]
	for i := range count {
		c.read, integers = i+1, append(integers, int64(binary.LittleEndian.Uint64(padded[i*width:]))<<(64-8*width)>>(64-8*width))
		c.check(i == 0 || integers[i] > integers[i-1], "order")
	}
	d.integers = integers
	(*set.Set)(&d.value).LoadIntegers(integers)
}

func (d *decoder) parseScore(text []byte) float64 {
	score, ok := number.ParseFloat(text)
	if !ok {
		d.fail("score %.200q is not a number", text)
	}
	return score
}

func (d *decoder) readScore(encoding byte) float64 {
	const textInf, textMinusInf, textNaN = 254, 255, 253
	if encoding == typeZSet {
		if score := math.Float64frombits(uint64(d.int64())); !math.IsNaN(score) {
			return score
		}
	} else if size := d.byte(); size == textInf {
		return math.Inf(1)
	} else if size == textMinusInf {
		return math.Inf(-1)
	} else if size != textNaN {
		d.second = d.appendRaw(d.second[:0], uint64(size))
		return d.parseScore(d.second)
	}
	panic(d.errorf("score is not a number"))
}

// loadMembers adds d.fields with d.scores. Files list them in order, from either end.
func (d *decoder) loadMembers() {
	if n := len(d.scores); n > 1 && cmp.Or(cmp.Compare(d.scores[0], d.scores[n-1]), bytes.Compare(d.fields.items[0], d.fields.items[n-1])) > 0 {
		slices.Reverse(d.fields.items)
		slices.Reverse(d.scores)
	}
	if loaded := (*zset.ZSet)(&d.value).Load(&d.seen, d.fields.items, d.scores); loaded < len(d.scores) {
		d.mustBeNew(false, d.fields.items[loaded])
	}
}

func (d *decoder) readZSet(encoding byte) {
	// A Builder sorts once, which pays for a set that will not stay packed.
	const few = 128
	c := d.open(plain, 1)
	if c.left <= few {
		d.fields.reset()
		for d.scores = d.scores[:0]; c.more(); {
			d.fields.copy(c.bytes(&d.first))
			d.scores = append(d.scores, d.readScore(encoding))
		}
		d.loadMembers()
		return
	}
	var builder zset.Builder
	for builder.Reserve(c.expected()); c.more(); {
		member := c.bytes(&d.first)
		d.mustBeNew(builder.Add(member, d.readScore(encoding), nil), member)
	}
	d.value = value.Value(builder.Build())
}

func (d *decoder) readPackedZSet(l layout) {
	d.fields.reset()
	d.scores = d.scores[:0]
	c := d.open(l, 2)
	for c.more() {
		d.fields.read(&c)
		if score := c.next(nil); score.isInt() {
			d.scores = append(d.scores, float64(score.n))
		} else {
			d.scores = append(d.scores, d.parseScore(score.text))
		}
	}
	d.loadMembers()
}

// readField stores the next pair, and returns its field.
func (d *decoder) readField(c *cursor) []byte {
	field := c.bytes(&d.first)
	d.mustBeNew((*hash.Hash)(&d.value).Load(&d.seen, field, c.bytes(&d.second)), field)
	return field
}

func (d *decoder) readHash(l layout) {
	c := d.open(l, 2)
	for (*hash.Hash)(&d.value).Reserve(c.expected() / 2); c.more(); {
		d.readField(&c)
	}
}

func (d *decoder) readHashWithDeadlines(encoding byte) {
	var earliest int64
	if encoding != typeValkeyHashExpiry {
		earliest = d.int64()
	}
	l := plain
	if encoding == typeHashListpackExpiry {
		l = listpack
	}
	c := d.open(l, 2)
	for c.more() {
		var field []byte
		var deadline int64
		switch encoding {
		case typeHashListpackExpiry:
			field, deadline = d.readField(&c), c.int()
		case typeHashExpiry:
			if after := int64(d.length()); after != 0 {
				deadline = earliest + after - 1
			}
			field = d.readField(&c)
		case typeValkeyHashExpiry:
			if field, deadline = d.readField(&c), d.int64(); deadline == 0 {
				deadline = 1
			} else if deadline == -1 {
				deadline = 0
			}
		}
		if deadline < 0 {
			d.fail("field %.200q has the invalid deadline %d", field, deadline)
		} else if deadline > 0 {
			(*hash.Hash)(&d.value).SetDeadline(field, deadline)
		}
	}
}
