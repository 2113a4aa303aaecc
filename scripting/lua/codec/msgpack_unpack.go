package codec

import (
	"math"

	"moonbase/scripting/lua/vm"
)

// unpacker keeps its unfinished tables on the Lua stack, where the memory limit sees them.
type unpacker struct {
	s    *vm.State
	data string
	at   int
}

// messageUnpack returns where the next value starts, or -1 at the end, and then
// up to limit values. With neither limit nor offset, it returns just all values.
func messageUnpack(s *vm.State, limit, offset int) int {
	u := unpacker{s, s.CheckString(1), offset}
	switch {
	case offset < 0 || limit < 0: // Redis's message gives the length as the limit.
		s.Errorf("Invalid request to unpack with offset of %d and limit of %d.", int32(offset), len(u.data))
	case offset > len(u.data):
		s.Errorf("Start offset %d greater than input length %d.", int32(offset), len(u.data))
	}
	all := limit == 0 && offset == 0
	s.SetTop(1)
	s.Push(vm.Nil) // The place of the offset.
	count := 0
	for ; u.at < len(u.data) && (all || count < limit); count++ {
		s.Push(u.value(nesting{slots: count}))
	}
	if all {
		return count
	}
	if u.at == len(u.data) {
		u.at = -1
	}
	s.Args()[1] = s.Int(u.at)
	return count + 1
}

// skip passes over n bytes and returns where they start.
func (u *unpacker) skip(n int) int {
	if n > len(u.data)-u.at {
		u.s.Errorf("Missing bytes in input.")
	}
	u.at += n
	return u.at - n
}

func (u *unpacker) integer(size int) uint64 {
	from := u.skip(size)
	return readInteger(u.data[from:u.at], true)
}

func (u *unpacker) value(at nesting) vm.Value {
	s := u.s
	s.Tick(1)
	tag := u.data[u.skip(1)]
	if !at.fits(1) {
		s.Errorf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
	}
	switch {
	case tag < tagFixMap || tag >= tagNegativeInt:
		return s.Int(int(int8(tag)))
	case tag < tagFixArray:
		return u.table(int(tag-tagFixMap), true, at)
	case tag < tagFixString:
		return u.table(int(tag-tagFixArray), false, at)
	case tag < tagNil:
		return u.text(int(tag - tagFixString))
	case tag >= tagMap:
		return u.table(int(u.integer(2<<(tag-tagMap))), true, at)
	case tag >= tagArray:
		return u.table(int(u.integer(2<<(tag-tagArray))), false, at)
	case tag >= tagString:
		return u.text(int(u.integer(1 << (tag - tagString))))
	}
	return u.scalar(tag)
}

func (u *unpacker) scalar(tag byte) vm.Value {
	switch tag {
	case tagNil:
		return vm.Nil
	case tagFalse, tagTrue:
		return vm.Bool(tag == tagTrue)
	case tagFloat32:
		return u.s.Number(float64(math.Float32frombits(uint32(u.integer(4)))))
	case tagFloat64:
		return u.s.Number(math.Float64frombits(u.integer(8)))
	case tagUint, tagUint + 1, tagUint + 2, tagUint + 3:
		return u.s.Int(int(u.integer(1 << (tag - tagUint)))) // From 2^63 it wraps in Redis too.
	case tagInt, tagInt + 1, tagInt + 2, tagInt + 3:
		size := 1 << (tag - tagInt)
		return u.s.Int(extendSign(u.integer(size), size))
	}
	u.s.Errorf("Bad data format in input.")
	return nil
}

func (u *unpacker) text(length int) vm.Value {
	from := u.skip(length)
	return u.s.Substring(u.data, from, u.at)
}

// table never trusts count for an allocation: input that is too short ends the loop.
func (u *unpacker) table(count int, keyed bool, at nesting) vm.Value {
	if !keyed && !at.fits(2) {
		u.s.Errorf("stack overflow (in function mp_decode_to_lua_array)")
	}
	table := u.s.NewTable(0, 0)
	u.s.Push(table)
	for i := range count {
		if keyed {
			u.s.Push(u.value(at.inside(false))) // A key can be a table too.
			v := u.value(at.inside(true))
			u.s.Set(table, u.s.Pop(), v)
		} else {
			u.s.SetInt(table, i+1, u.value(at.inside(true)))
		}
	}
	return u.s.Pop()
}
