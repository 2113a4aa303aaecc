package strings

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"moonbase/datatypes/bitmap"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func bitmapCommands() []*command.Spec {
	return command.Group("bitmap", []*command.Spec{
		{Name: "setbit", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "2.2.0",
			Syntax: "key offset value", Summary: "Sets or clears a bit of a string, and returns what it was.", Run: setbitCommand},
		{Name: "getbit", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "2.2.0",
			Syntax: "key offset", Summary: "Returns a bit of a string.", Run: getbitCommand},
		{Name: "bitcount", Arity: -2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.6.0",
			Syntax: "key [start end [BYTE|BIT]]", Summary: "Counts the bits that are set.", Run: bitcountCommand},
		{Name: "bitpos", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.8.7",
			Syntax: "key bit [start [end [BYTE|BIT]]]", Summary: "Finds the first bit that is set, or clear.", Run: bitposCommand},
		{Name: "bitop", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: command.Keys(command.KeyAt(2, command.OW|command.Update), command.KeyRange(3, -1, command.RO|command.Access)), Since: "2.6.0",
			Syntax: "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> destkey key [key ...]", Summary: "Combines strings bit by bit, and stores the result.", Run: bitopCommand},
	})
}

var (
	errBitOffset = errors.New("ERR bit offset is not an integer or out of range")
	errBitValue  = errors.New("ERR bit is not an integer or out of range")
)

// parseBitOffset reads an offset in units of some bits, which must lie within the
// largest string.
func parseBitOffset(c *command.Call, arg []byte, unit int) (int, error) {
	n, err := command.ParseIntIn(arg, 0, math.MaxInt64/2/int64(unit), errBitOffset)
	if n *= int64(unit); err != nil || checkSize(c, n/8, 1) != nil {
		return 0, errBitOffset
	}
	return int(n), nil
}

// putBitfield writes n, unless the string is long enough and holds it already.
func putBitfield(s *str.String, field bitmap.Field, old, n int64) {
	if offset, size := field.Span(); n != old || offset+size > len(s.Bytes()) {
		field.Put(s.Window(offset, size), n)
	}
}

func setbitCommand(c *command.Call) error {
	offset, err := parseBitOffset(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	bit, err := command.ParseIntIn(c.Args[3], 0, 1, errBitValue)
	if err != nil {
		return err
	}
	return c.DB.EditString(c.Args[1], "setbit", func(s *str.String) error {
		field := bitmap.Field{Offset: offset, Width: 1}
		old := field.Get(s.Bytes())
		putBitfield(s, field, old, bit)
		c.Reply.Int(old)
		return nil
	})
}

func getbitCommand(c *command.Call) error {
	offset, err := parseBitOffset(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	b, _, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Int(bitmap.Field{Offset: offset, Width: 1}.Get(b))
	return nil
}

// bitRange is an inclusive range of bytes or bits, which may count from the end.
type bitRange struct {
	start, stop int64
	inBits      bool
}

// parseBitRange reads "[start [end [BYTE|BIT]]]". Redis's BITPOS finds fault with
// the unit ahead of the end, and its BITCOUNT does not.
func parseBitRange(args [][]byte, unitFirst bool) (r bitRange, err error) {
	if len(args) > 3 {
		return r, command.ErrSyntax
	}
	r.stop, r.inBits = -1, len(args) == 3 && command.IsWord(args[2], "bit")
	badUnit := len(args) == 3 && !r.inBits && !command.IsWord(args[2], "byte")
	if len(args) > 0 {
		r.start, err = command.ParseInt(args[0])
	}
	if len(args) > 1 && err == nil && (!badUnit || !unitFirst) {
		r.stop, err = command.ParseInt(args[1])
	}
	if badUnit && err == nil {
		err = command.ErrSyntax
	}
	return r, err
}

// within returns the bits of b that the range covers, from first up to end.
func (r bitRange) within(b []byte) (first, end int) {
	if r.inBits {
		return clampRange(r.start, r.stop, 8*len(b))
	}
	first, end = clampRange(r.start, r.stop, len(b))
	return 8 * first, 8 * end
}

func bitcountCommand(c *command.Call) error {
	if len(c.Args) == 3 {
		return command.ErrSyntax
	}
	r, err := parseBitRange(c.Args[2:], false)
	if err != nil {
		return err
	}
	b, _, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	if r.start < 0 && r.start > r.stop {
		return c.ReplyInt(0)
	}
	first, end := r.within(b)
	return c.ReplyInt(bitmap.Count(b, first, end))
}

func bitposCommand(c *command.Call) error {
	bit, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if bit != 0 && bit != 1 {
		return errors.New("ERR The bit argument must be 1 or 0.")
	}
	r, err := parseBitRange(c.Args[3:], true)
	if err != nil {
		return err
	}
	b, exists, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	first, end := r.within(b)
	position := bitmap.Find(b, bit == 1, first, end)
	// A missing key is all zeros, and so is what follows a range with no end.
	if position < 0 && bit == 0 && (!exists || first < end && len(c.Args) < 5) {
		position = end
	}
	return c.ReplyInt(position)
}

var bitopNames = []string{
	bitmap.And: "and", bitmap.Or: "or", bitmap.Xor: "xor", bitmap.Not: "not",
	bitmap.Diff: "diff", bitmap.Diff1: "diff1", bitmap.AndOr: "andor", bitmap.One: "one",
}

func bitopCommand(c *command.Call) (err error) {
	op := bitmap.Op(slices.IndexFunc(bitopNames, func(name string) bool { return command.IsWord(c.Args[1], name) }))
	destination, sources := c.Args[2], slices.Clone(c.Args[3:])
	switch {
	case op < 0:
		return command.ErrSyntax
	case op == bitmap.Not && len(sources) > 1:
		return errors.New("ERR BITOP NOT must be called with a single source key.")
	case (op == bitmap.Diff || op == bitmap.Diff1 || op == bitmap.AndOr) && len(sources) < 2:
		return fmt.Errorf("ERR BITOP %s must be called with at least two source keys.", strings.ToUpper(bitopNames[op]))
	}
	for i, key := range sources {
		if sources[i], _, err = c.DB.String(key); err != nil {
			return err
		}
	}

	size := bitmap.Size(sources)
	if size == 0 {
		c.DeleteAsDel(destination)
		return c.ReplyInt(0)
	}
	var result value.Value
	if old, _ := c.PeekValue(destination, value.String); old.Large != nil && len((*str.String)(&old).Bytes()) == size &&
		!slices.ContainsFunc(c.Args[3:], func(key []byte) bool { return bytes.Equal(key, destination) }) {
		// New memory would cost more than the operation. The Put below announces the change.
		err = c.DB.EditString(destination, "", func(s *str.String) error {
			bitmap.Combine(s.Window(0, size), op, sources)
			return nil
		})
		if err != nil {
			return err
		}
		c.DB.CountWithLast()
		result = old
	} else {
		b := make([]byte, size)
		bitmap.Combine(b, op, sources)
		result = str.Own(b)
	}
	c.DB.Put(destination, value.String, result, keyspace.NoDeadline, "set")
	if op > bitmap.Not { // Older servers know only the first four operations.
		c.Record([]byte("SET"), destination, (*str.String)(&result).Bytes())
	}
	return c.ReplyInt(size)
}
