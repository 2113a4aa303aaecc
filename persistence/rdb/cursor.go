package rdb

import (
	"encoding/binary"
	"strconv"
)

// layout is a way to store a sequence of elements.
type layout uint8

const (
	// plain is a count and then ordinary strings. The others are packed into one.
	plain layout = iota
	listpack
	ziplist
	intset
	zipmap
)

func (l layout) String() string {
	return [...]string{"collection", "listpack", "ziplist", "intset", "zipmap"}[l]
}

// packedEnd closes a listpack, ziplist or zipmap.
const packedEnd = 0xff

// element is a string or, if text is nil, an integer that stands for its decimal
// form. With a further field, the compiler would no longer keep it in registers.
type element struct {
	text []byte
	n    int64
}

func (e element) isInt() bool { return e.text == nil }

// cursor walks the elements of a collection in any layout, and checks its
// structure on the way.
type cursor struct {
	in     *input
	layout layout
	rest   []byte
	// left is the elements yet to come by the header's count, and negative when
	// that count overflowed.
	left int
	read int
	// width is the size of a ziplist's previous element.
	width int
}

// open starts on a collection. A plain one counts its elements in groups of stride.
func (d *decoder) open(l layout, stride int) cursor {
	if l == plain {
		return cursor{in: &d.input, layout: l, left: d.count() * stride}
	}
	d.blob = d.appendString(d.blob[:0])
	c := cursor{in: &d.input, layout: l, rest: d.blob}
	c.check(len(c.rest) > 0 && c.rest[len(c.rest)-1] == packedEnd, "end marker")
	c.rest = c.rest[:len(c.rest)-1]
	if l == zipmap {
		if c.left = 2 * int(c.take(1)[0]); c.left >= 2*254 {
			c.left = -1
		}
		return c
	}
	c.check(c.uint32() == len(d.blob), "total size")
	if l == ziplist {
		c.check(c.uint32() < len(d.blob), "tail offset")
	}
	if c.left = int(binary.LittleEndian.Uint16(c.take(2))); c.left == 0xffff {
		c.left = -1
	}
	return c
}

func (c *cursor) check(ok bool, what string) {
	if !ok {
		c.invalid(what)
	}
}

// invalid stays out of line, so that check need not.
//
//go:noinline
func (c *cursor) invalid(what string) {
	c.in.fail("invalid %s in a %s, at element %d", what, c.layout, c.read)
}

func (c *cursor) take(n int) []byte {
	c.check(n <= len(c.rest), "length")
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint32() int { return int(binary.LittleEndian.Uint32(c.take(4))) }

// expected returns how many elements are worth making room for: the claimed count
// if the size of the source has vouched for it, and otherwise 0.
func (c *cursor) expected() int {
	if c.layout != plain || c.in.Size == 0 {
		return 0
	}
	return c.left
}

// more reports whether an element follows.
func (c *cursor) more() bool {
	if c.layout == plain {
		return c.left != 0
	}
	c.check(c.left < 0 || (c.left > 0) == (len(c.rest) > 0), "element count")
	return len(c.rest) > 0
}

// next returns the next element, which may be stored in buf.
func (c *cursor) next(buf *[]byte) (e element) {
	c.check(c.left != 0, "element count")
	c.left--
	c.read++
	switch c.layout {
	case listpack:
		// Small integers and short strings are most of what there is.
		if b := c.rest; len(b) >= 2 && b[0] < lpString6 && b[1] == 1 {
			c.rest = b[2:]
			return element{n: int64(b[0])}
		} else if len(b) >= 2 && b[0]&lpInt13 == lpString6 {
			if end := int(b[0]-lpString6) + 1; end < len(b) && int(b[end]) == end {
				c.rest = b[end+1:]
				return element{text: b[1:end:end]}
			}
		}
		return c.listpackElement()
	case plain:
		return c.in.element(buf)
	case ziplist:
		e = c.ziplistElement()
	case zipmap:
		e = c.zipmapElement()
	}
	return e
}

// bytes returns the next element as a string, which may be stored in buf.
func (c *cursor) bytes(buf *[]byte) []byte {
	e := c.next(buf)
	if e.isInt() {
		*buf = strconv.AppendInt((*buf)[:0], e.n, 10)
		return *buf
	}
	return e.text
}

// int returns the next element of a packed layout, which must be an integer.
func (c *cursor) int() int64 {
	e := c.next(nil)
	c.check(e.isInt(), "integer")
	return e.n
}

func (c *cursor) integer(size int) element { return element{n: signed(c.take(size))} }

// elements holds several elements at once, as strings.
type elements struct {
	items [][]byte
	text  []byte // of those that are not in a listpack
}

func (e *elements) reset() { e.items, e.text = e.items[:0], e.text[:0] }

func (e *elements) copy(item []byte) {
	e.text = append(e.text, item...)
	e.items = append(e.items, e.text[len(e.text)-len(item):])
}

// read adds the next element of a packed layout.
func (e *elements) read(c *cursor) []byte {
	next := c.next(nil)
	if start := len(e.text); next.isInt() {
		e.text = strconv.AppendInt(e.text, next.n, 10)
		next.text = e.text[start:]
	}
	e.items = append(e.items, next.text)
	return next.text
}

// shortLength reads the length of a ziplist or zipmap: a byte, or 254 and four.
func (c *cursor) shortLength() int {
	n := int(c.take(1)[0])
	if c.check(n != packedEnd, "end marker"); n == 254 {
		return c.uint32()
	}
	return n
}

func (c *cursor) ziplistElement() (e element) {
	before := len(c.rest)
	c.check(c.shortLength() == c.width, "back length")
	switch first := int(c.take(1)[0]); {
	case first < 0x40:
		e.text = c.take(first)
	case first < 0x80:
		e.text = c.take(first&0x3f<<8 | int(c.take(1)[0]))
	case first == 0x80:
		e.text = c.take(int(binary.BigEndian.Uint32(c.take(4))))
	case first == 0xfe:
		e = c.integer(1)
	case first == 0xf0:
		e = c.integer(3)
	case first == 0xc0, first == 0xd0, first == 0xe0:
		e = c.integer(2 << (first>>4 - 0xc))
	case first > 0xf0 && first < 0xfe:
		e = element{n: int64(first - 0xf1)}
	default:
		c.invalid("encoding")
	}
	c.width = before - len(c.rest)
	return e
}

func (c *cursor) zipmapElement() (e element) {
	size, padding := c.shortLength(), 0
	if c.read%2 == 0 {
		padding = int(c.take(1)[0])
	}
	e.text = c.take(size + padding)[:size]
	return e
}
