package codec

import (
	"math"

	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

// The first bytes of MessagePack values. Where sizes are listed, the following
// tags stand for the following sizes. Redis knows neither bin nor ext.
const (
	tagFixMap      = 0x80
	tagFixArray    = 0x90
	tagFixString   = 0xa0
	tagNil         = 0xc0
	tagFalse       = 0xc2
	tagTrue        = 0xc3
	tagFloat32     = 0xca
	tagFloat64     = 0xcb
	tagUint        = 0xcc // 1, 2, 4 and 8 bytes
	tagInt         = 0xd0 // 1, 2, 4 and 8 bytes
	tagString      = 0xd9 // a length of 1, 2 and 4 bytes
	tagArray       = 0xdc // a length of 2 and 4 bytes
	tagMap         = 0xde // a length of 2 and 4 bytes
	tagNegativeInt = 0xe0
)

// maxPackDepth is the depth at which a table is packed as nil, which ends cycles.
const maxPackDepth = 16

func openMessagePack(s *vm.State) *vm.Table {
	library := s.NewLibrary(vm.Library{
		"pack":         messagePack,
		"unpack":       func(s *vm.State) int { return messageUnpack(s, 0, 0) },
		"unpack_limit": func(s *vm.State) int { return messageUnpack(s, s.CheckInteger(2), s.OptInteger(3, 0)) },
		"unpack_one":   func(s *vm.State) int { return messageUnpack(s, 1, s.OptInteger(2, 0)) },
	})
	s.Define(library, "_NAME", vm.String("cmsgpack"))
	s.Define(library, "_VERSION", vm.String("lua-cmsgpack 0.4.0"))
	return library
}

type packer struct {
	s   *vm.State
	out *strbuf.Buffer
}

func messagePack(s *vm.State) int {
	count := s.Top()
	if count == 0 {
		s.ArgError(0, "MessagePack pack needs input.")
	}
	if !s.HasRoom(count) {
		s.ArgError(0, "Too many arguments for MessagePack pack.")
	}
	p := packer{s, strbuf.New(s)}
	for i := range count {
		p.value(s.Arg(i+1), 0)
	}
	return s.Return(p.out.Finish())
}

func (p packer) value(v vm.Value, depth int) {
	p.s.Tick(1)
	switch v := v.(type) {
	case vm.String:
		p.text(string(v))
	case vm.Number:
		p.number(float64(v))
	case vm.Bool:
		if v {
			p.out.AddByte(tagTrue)
		} else {
			p.out.AddByte(tagFalse)
		}
	case *vm.Table:
		p.table(v, depth)
	default:
		p.out.AddByte(tagNil)
	}
}

func (p packer) tagged(tag byte, n uint64, size int) {
	p.out.AddByte(tag)
	addInteger(p.out, n, size, true)
}

// smallest writes n in the fewest bytes, at least size, that hold magnitude.
// tag is the one for size bytes.
func (p packer) smallest(tag byte, size int, n, magnitude uint64) {
	for size < 8 && magnitude>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	p.tagged(tag, n, size)
}

func (p packer) number(f float64) {
	switch n := vm.Truncate(f); {
	case float64(n) != f && float64(float32(f)) == f:
		p.tagged(tagFloat32, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		p.tagged(tagFloat64, math.Float64bits(f), 8)
	case n >= -32 && n <= math.MaxInt8:
		p.out.AddByte(byte(n))
	case n > 0:
		p.smallest(tagUint, 1, uint64(n), uint64(n))
	default:
		p.smallest(tagInt, 1, uint64(n), uint64(^n)<<1)
	}
}

func (p packer) text(text string) {
	if n := uint64(len(text)); n < tagNil-tagFixString {
		p.out.AddByte(tagFixString | byte(n))
	} else {
		p.smallest(tagString, 1, n, n)
	}
	p.out.Add(text)
}

func (p packer) header(fixTag, tag byte, count int) {
	if count < tagFixArray-tagFixMap {
		p.out.AddByte(fixTag | byte(count))
	} else {
		p.smallest(tag, 2, uint64(count), uint64(count))
	}
}

func (p packer) table(t *vm.Table, depth int) {
	if depth == maxPackDepth {
		p.out.AddByte(tagNil)
		return
	}
	if count, highest, ok := indexes(p.s, t); ok && count == highest {
		p.header(tagFixArray, tagArray, count)
		for i := range count {
			p.value(vm.GetInt(t, i+1), depth+1)
		}
		return
	}
	count := 0
	for range p.s.Pairs(t) {
		p.s.Tick(1)
		count++
	}
	p.header(tagFixMap, tagMap, count)
	for key, v := range p.s.Pairs(t) {
		p.value(key, depth+1)
		p.value(v, depth+1)
	}
}
