package codec

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

const (
	maxIntegerBytes  = 32
	defaultAlignment = 8
)

// addInteger writes n in size bytes. Bytes beyond the eighth are zero.
func addInteger(out *strbuf.Buffer, n uint64, size int, bigEndian bool) {
	out.Grow(size)
	if size == 8 && bigEndian { // Doubles and times, on whose packing this saves 7%.
		out.Bytes = binary.BigEndian.AppendUint64(out.Bytes, n)
		return
	}
	for i := range size {
		if bigEndian {
			i = size - 1 - i
		}
		out.Bytes = append(out.Bytes, byte(n>>(8*i)))
	}
}

// readInteger returns the low 64 bits of the integer in data.
func readInteger(data string, bigEndian bool) (n uint64) {
	if len(data) == 8 && bigEndian {
		return binary.BigEndian.Uint64(vm.Bytes(data))
	}
	for i := range len(data) {
		if !bigEndian {
			i = len(data) - 1 - i
		}
		n = n<<8 | uint64(data[i])
	}
	return n
}

// extendSign reads n as a signed integer of size bytes. Past 8 bytes the shift
// wraps, as it does in Redis.
func extendSign(n uint64, size int) int {
	if high := ^uint64(0) << ((8*size - 1) & 63); n&high != 0 {
		n |= high
	}
	return int(n)
}

// layout reads a struct format, one field at a time. Sizes are those of 64-bit Linux.
type layout struct {
	s         *vm.State
	format    string
	bigEndian bool
	alignment int

	code byte // of the current field
	size int
}

func newLayout(s *vm.State) layout {
	format, _, _ := strings.Cut(s.CheckString(1), "\x00")
	return layout{s: s, format: format, alignment: 1}
}

// next moves to the next code, and reports false at the end of the format.
func (l *layout) next() bool {
	if l.format == "" {
		return false
	}
	l.s.Tick(1)
	l.code, l.format, l.size = l.format[0], l.format[1:], 0
	switch l.code {
	case 'b', 'B', 'x':
		l.size = 1
	case 'h', 'H':
		l.size = 2
	case 'f':
		l.size = 4
	case 'l', 'L', 'T', 'd':
		l.size = 8
	case 'c':
		l.size = l.count(1)
	case 'i', 'I':
		if l.size = l.count(4); l.size > maxIntegerBytes {
			l.s.Errorf("integral size %d is larger than limit of %d", l.size, maxIntegerBytes)
		}
	}
	return true
}

// count reads the number after a code, if there is one.
func (l *layout) count(fallback int) int {
	end := skipDigits(l.format, 0, false)
	if end == 0 {
		return fallback
	}
	n := 0
	for _, digit := range l.format[:end] {
		if n = 10*n + int(digit-'0'); n > math.MaxInt32 {
			l.s.Errorf("integral size overflow")
		}
	}
	l.format = l.format[end:]
	return n
}

// padding returns how many bytes come between offset and the current field.
func (l *layout) padding(offset int) int {
	if l.size == 0 || l.code == 'c' {
		return 0
	}
	unit := min(l.size, l.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

// control obeys a code that is not a field.
func (l *layout) control() {
	switch l.code {
	case ' ':
	case '<', '>':
		l.bigEndian = l.code == '>'
	case '!':
		if l.alignment = l.count(defaultAlignment); bits.OnesCount(uint(l.alignment)) != 1 {
			l.s.Errorf("alignment %d is not a power of 2", l.alignment)
		}
	default:
		l.s.ArgError(1, "invalid format option '"+string([]byte{l.code})+"'")
	}
}

func structSize(s *vm.State) int {
	size := 0
	for l := newLayout(s); l.next(); size += l.padding(size) + l.size {
		switch {
		case l.code == 's':
			s.ArgError(1, "option 's' has no fixed size")
		case l.code == 'c' && l.size == 0:
			s.ArgError(1, "option 'c0' has no fixed size")
		case !isDigit(l.code) && l.code|0x20-'a' >= 26: // Redis ignores unknown letters here.
			l.control()
		}
	}
	return s.Return(s.Int(size))
}

func structPack(s *vm.State) int {
	l, out, arg := newLayout(s), strbuf.New(s), 2
	s.Push(vm.Nil) // Redis reports the first missing argument as nil.
	for l.next() {
		addInteger(out, 0, l.padding(len(out.Bytes)), false)
		switch l.code {
		case 'b', 'B', 'h', 'H', 'i', 'I', 'l', 'L', 'T':
			addInteger(out, luanum.Unsigned(s.CheckNumber(arg)), l.size, l.bigEndian)
		case 'f':
			addInteger(out, uint64(math.Float32bits(float32(s.CheckNumber(arg)))), l.size, l.bigEndian)
		case 'd':
			addInteger(out, math.Float64bits(s.CheckNumber(arg)), l.size, l.bigEndian)
		case 's':
			out.Add(s.CheckString(arg))
			out.AddByte(0)
		case 'c':
			text := s.CheckString(arg)
			if len(text) < l.size {
				s.ArgError(arg+1, "string too short") // Redis names the argument after it.
			}
			out.Add(text[:cmp.Or(l.size, len(text))])
		case 'x':
			out.AddByte(0)
			continue
		default:
			l.control()
			continue
		}
		arg++
	}
	return s.Return(out.Finish())
}

func structUnpack(s *vm.State) int {
	l, data, start := newLayout(s), s.CheckString(2), s.OptInteger(3, 1)
	if start == 0 {
		s.ArgError(3, "offset must be 1 or greater")
	}
	at, base := start-1, s.Top()
	field := func() string {
		if at < 0 || l.size < 0 || l.size > len(data)-at {
			s.ArgError(2, "data string too short")
		}
		return data[at : at+l.size]
	}
	for ; l.next(); at += l.size {
		at += l.padding(at)
		raw := field()
		if !s.HasRoom(2) {
			s.Errorf("stack overflow (too many results)")
		}
		switch l.code {
		case 'b', 'h', 'i', 'l':
			s.Push(s.Int(extendSign(readInteger(raw, l.bigEndian), l.size)))
		case 'B', 'H', 'I', 'L', 'T':
			s.Push(s.Number(float64(readInteger(raw, l.bigEndian))))
		case 'f':
			s.Push(s.Number(float64(math.Float32frombits(uint32(readInteger(raw, l.bigEndian))))))
		case 'd':
			s.Push(s.Number(math.Float64frombits(readInteger(raw, l.bigEndian))))
		case 'c':
			if l.size == 0 {
				l.size = popSize(s, base)
			}
			s.Push(s.Substring(data, at, at+len(field())))
		case 's':
			if l.size = strings.IndexByte(data[at:], 0) + 1; l.size == 0 {
				s.Errorf("unfinished string in data")
			}
			s.Push(s.Substring(data, at, at+l.size-1))
		case 'x':
		default:
			l.control()
		}
	}
	s.Push(s.Int(at + 1))
	return s.Top() - base
}

// popSize takes back the last result above base, which is the size of a c0 field.
func popSize(s *vm.State, base int) int {
	if s.Top() > base {
		if size, ok := vm.ToNumber(s.Pop()); ok {
			return int(luanum.Unsigned(size))
		}
	}
	return s.Errorf("format 'c0' needs a previous size")
}
