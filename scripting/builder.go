package scripting

import (
	"moonbase/datatypes/number"
	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/vm"
)

// The keys of the tables that stand for replies which Lua has no type for.
var (
	okKey       vm.Value = vm.String("ok")
	errKey      vm.Value = vm.String("err")
	doubleKey   vm.Value = vm.String("double")
	bigKey      vm.Value = vm.String("big_number")
	verbatimKey vm.Value = vm.String("verbatim_string")
	mapKey      vm.Value = vm.String("map")
	setKey      vm.Value = vm.String("set")
)

// wrap returns {[key] = v}.
func wrap(s *vm.State, key, v vm.Value) *vm.Table {
	table := s.NewTable(0, 1)
	s.Set(table, key, v)
	return table
}

// builder is the resp.Reply that turns a command's answer into a Lua value. It
// runs in the middle of a command, so it never raises or aborts.
type builder struct {
	state    *vm.State
	protocol int // As set by redis.setresp.

	values []vm.Value // Finished values, of which those past an open aggregate's start are its elements.
	open   []aggregate
	unused bool // The script will drop the answer, unless it is an error.
	failed bool // The answer as a whole is an error.
	// placedError is the run's last error from a nested module, if that names its position.
	placedError vm.Value
	// room is how many more bytes the answer may take. Below zero, it is dropped.
	room int
}

type aggregate struct {
	kind       resp.Aggregate
	start, end int // Indexes in values. The end is -1 until End.
}

const (
	// valueBytes is about what one element of a reply takes, apart from its text.
	valueBytes = 48
	// maxKeptValues bounds the buffers that a state keeps between runs.
	maxKeptValues = 4096
)

var _ resp.Reply = (*builder)(nil)

func (b *builder) reset(unused bool) {
	b.unused = unused
	b.values, b.open, b.failed, b.room = b.values[:0], b.open[:0], false, b.state.MemoryLimit
}

// Discard forgets the answer so far, for a command that a trigger has refused.
func (b *builder) Discard() { b.reset(b.unused) }

// take returns the answer. It aborts the run if that was too large.
func (b *builder) take() (answer vm.Value, failed bool) {
	if b.room < 0 {
		b.values = nil
		b.state.Abort(vm.ErrMemory)
	}
	if len(b.values) == 0 {
		return vm.Nil, false
	}
	return b.values[0], b.failed
}

// fits counts a value with size bytes of text against the room left.
func (b *builder) fits(size int) bool {
	b.room -= valueBytes + size
	return b.room >= 0
}

// add appends a finished value, and closes each aggregate that it completes.
func (b *builder) add(v vm.Value) {
	if !b.fits(0) {
		return
	}
	b.values = append(b.values, v)
	if last := len(b.open) - 1; last >= 0 && b.open[last].end == len(b.values) {
		b.End(0)
	}
}

func (b *builder) Protocol() int { return b.protocol }

func (b *builder) Status(text string) {
	if b.unused {
		b.add(vm.True) // A table is costly, and most statuses are never looked at.
	} else if text == "OK" {
		b.add(wrap(b.state, okKey, vm.String("OK")))
	} else {
		b.add(wrap(b.state, okKey, b.copyOf(text)))
	}
}

func (b *builder) Error(text string) {
	b.failed = len(b.open) == 0
	table := newError(b.state, string(b.copyOf(text).(vm.String)))
	b.state.SetField(table, relayedField, vm.True)
	b.add(table)
}

func (b *builder) Int(n int64) { b.add(b.state.Int(int(n))) }

func (b *builder) Bulk(text []byte) {
	if b.fits(len(text)) {
		b.add(b.state.CopyString(text))
	}
}

func (b *builder) BulkString(text string) { b.Bulk(vm.Bytes(text)) }

func (b *builder) BulkInt(n int64) {
	var digits [24]byte
	b.Bulk(luanum.AppendInt(digits[:0], n))
}

func (b *builder) Double(f float64) {
	if b.protocol == 3 {
		b.add(wrap(b.state, doubleKey, b.state.Number(f)))
		return
	}
	var digits [40]byte
	b.Bulk(number.AppendFloat(digits[:0], f))
}

func (b *builder) Bool(truth bool) {
	switch {
	case b.protocol == 3:
		b.add(vm.Bool(truth))
	case truth:
		b.Int(1)
	default:
		b.Int(0)
	}
}

func (b *builder) BigNumber(digits string) {
	if b.protocol == 3 {
		b.add(wrap(b.state, bigKey, b.copyOf(digits)))
	} else {
		b.BulkString(digits)
	}
}

func (b *builder) Verbatim(format, text string) {
	if b.protocol == 2 {
		b.BulkString(text)
		return
	}
	table := b.state.NewTable(0, 2)
	b.state.SetField(table, "string", b.copyOf(text))
	b.state.SetField(table, "format", b.copyOf(format))
	b.add(wrap(b.state, verbatimKey, table))
}

// copyOf copies even a string, since a command's may be a view of bytes that change.
func (b *builder) copyOf(text string) vm.Value {
	if !b.fits(len(text)) {
		text = ""
	}
	return b.state.CopyString(vm.Bytes(text))
}

func (b *builder) Null() {
	if b.protocol == 3 {
		b.add(vm.Nil)
	} else {
		b.add(vm.False)
	}
}

func (b *builder) NullArray()  { b.Null() }
func (b *builder) Array(n int) { b.begin(resp.Array, n) }
func (b *builder) Map(n int)   { b.begin(resp.Map, 2*n) }
func (b *builder) Set(n int)   { b.begin(resp.Set, n) }
func (b *builder) Push(n int)  { b.begin(resp.Array, n) }
func (b *builder) Begin(kind resp.Aggregate) {
	b.open = append(b.open, aggregate{kind, len(b.values), -1})
}

func (b *builder) begin(kind resp.Aggregate, n int) {
	if b.room < 0 {
		return
	}
	b.open = append(b.open, aggregate{kind, len(b.values), len(b.values) + n})
	if n == 0 {
		b.End(0)
	}
}

func (b *builder) End(int) {
	if b.room < 0 {
		return
	}
	last := b.open[len(b.open)-1]
	elements := b.values[last.start:]
	var table *vm.Table
	switch {
	case last.kind == resp.Array || b.protocol == 2:
		table = b.state.NewList(elements...)
	case last.kind == resp.Map:
		table = b.state.NewTable(0, len(elements)/2)
		for i := 0; i+1 < len(elements); i += 2 {
			b.store(table, elements[i], elements[i+1])
		}
		table = wrap(b.state, mapKey, table)
	default:
		table = b.state.NewTable(0, len(elements))
		for _, member := range elements {
			b.store(table, member, vm.True)
		}
		table = wrap(b.state, setKey, table)
	}
	clear(elements)
	b.values, b.open = b.values[:last.start], b.open[:len(b.open)-1]
	b.add(table)
}

// store leaves out a key that no table can have.
func (b *builder) store(table *vm.Table, key, v vm.Value) {
	if !vm.IsNil(key) {
		b.state.Set(table, key, v)
	}
}
