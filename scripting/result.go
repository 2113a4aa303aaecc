package scripting

import (
	"math"
	"slices"
	"strings"

	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// result is a Lua value as a reply, in the order of writing. Making one can be
// aborted and writing one cannot, so a reply is never left half written.
type result []element

type element struct {
	kind elementKind
	n    int64 // An integer, a length, a truth value or the bits of a double.
	text string
}

type elementKind uint8

const (
	nullElement elementKind = iota
	intElement
	bulkElement
	boolElement
	doubleElement
	bigElement
	verbatimElement // Its text starts with the three letters of the format.
	statusElement
	errorElement
	arrayElement
	mapElement
	setElement
)

func (r result) write(reply resp.Reply) {
	for i := range r {
		switch e := &r[i]; e.kind {
		case nullElement:
			reply.Null()
		case intElement:
			reply.Int(e.n)
		case bulkElement:
			reply.BulkString(e.text)
		case boolElement:
			reply.Bool(e.n == 1)
		case doubleElement:
			reply.Double(math.Float64frombits(uint64(e.n)))
		case bigElement:
			reply.BigNumber(e.text)
		case verbatimElement:
			reply.Verbatim(e.text[:3], e.text[3:])
		case statusElement:
			reply.Status(e.text)
		case errorElement:
			reply.Error(e.text)
		case arrayElement:
			reply.Array(int(e.n))
		case mapElement:
			reply.Map(int(e.n))
		case setElement:
			reply.Set(int(e.n))
		}
	}
}

// maxReplyDepth is where Redis, too, ends a table that contains itself with an error element.
const maxReplyDepth = vm.MaxResults - 5

// encoder turns a Lua value into a result. No metamethod plays a part.
type encoder struct {
	state    *vm.State
	result   result
	protocol int
	// module chooses the rules for modules over Redis's: a table of named fields is a map,
	// and a number that no integer can stand for is an error.
	module bool
	// room is how many more bytes the reply may take. The VM's count would miss
	// a value that appears many times over.
	room int
}

// encode sets e.result. protocol is the script's, which decides what booleans become.
func (e *encoder) encode(v vm.Value, protocol int) {
	e.result, e.protocol, e.room = e.result[:0], protocol, e.state.MemoryLimit
	e.value(v, 0)
}

func (e *encoder) add(kind elementKind, n int64, text string) {
	if e.room -= valueBytes + len(text); e.room < 0 {
		e.state.Abort(vm.ErrMemory)
	}
	e.result = append(e.result, element{kind, n, text})
	if len(e.result)%maxKeptValues == 0 { // So that many long replies at once meet the shared limit.
		e.state.Charge(maxKeptValues * valueBytes)
	}
}

func (e *encoder) value(v vm.Value, depth int) {
	switch v := v.(type) {
	case vm.String:
		e.add(bulkElement, 0, string(v))
	case vm.Number:
		if e.module && !(v >= math.MinInt64 && v < math.MaxInt64) {
			text, _ := e.state.ToString(v)
			refuse(e.state, "the reply holds "+text+", which is not a 64-bit integer")
		}
		e.add(intElement, int64(vm.Truncate(float64(v))), "")
	case vm.Bool:
		switch {
		case e.protocol == 3:
			e.add(boolElement, bit(bool(v)), "")
		case bool(v):
			e.add(intElement, 1, "")
		default:
			e.add(nullElement, 0, "")
		}
	case *vm.Table:
		e.state.Tick(1 + len(vm.Items(v))/4)
		if depth >= maxReplyDepth {
			e.add(errorElement, 0, "ERR reached lua stack limit")
		} else if len(vm.Entries(v)) == 0 || !e.special(v, depth) {
			e.list(v, depth)
		}
	default:
		if blockIn(v) != nil {
			refuse(e.state, "the result of redis.block must be the whole reply")
		}
		e.add(nullElement, 0, "")
	}
}

func (e *encoder) list(table *vm.Table, depth int) {
	header := len(e.result)
	e.add(arrayElement, 0, "")
	for i := 1; ; i++ {
		item := vm.GetInt(table, i)
		if vm.IsNil(item) {
			e.result[header].n = int64(i - 1)
			return
		}
		e.value(item, depth+1)
	}
}

// special encodes a table that stands for something other than a list, if it is one.
func (e *encoder) special(table *vm.Table, depth int) bool {
	if text, ok := vm.GetField(table, "err").(vm.String); ok {
		e.add(errorElement, 0, strings.TrimRight(untilZero(string(text)), "\r\n"))
		return true
	}
	if !e.module {
		return e.wrapped(table, depth)
	}
	names := e.fieldNames(table)
	if len(names) == 0 || len(names) == 1 && e.wrapped(table, depth) {
		return len(names) > 0
	}
	slices.Sort(names)
	e.add(mapElement, int64(len(names)), "")
	for _, name := range names {
		e.add(bulkElement, 0, name)
		e.value(vm.GetField(table, name), depth+1)
	}
	return true
}

// fieldNames returns the table's keys if they are all strings.
func (e *encoder) fieldNames(table *vm.Table) (names []string) {
	for key := range e.state.Pairs(table) {
		name, ok := key.(vm.String)
		if e.state.Tick(1); !ok {
			return nil
		}
		names = append(names, string(name))
	}
	return names
}

// wrapped encodes a table such as {ok = text}, whose field names a type of reply, if it is one.
func (e *encoder) wrapped(table *vm.Table, depth int) bool {
	if text, ok := vm.GetField(table, "ok").(vm.String); ok {
		e.add(statusElement, 0, untilZero(string(text)))
	} else if f, ok := vm.GetField(table, "double").(vm.Number); ok {
		e.add(doubleElement, int64(math.Float64bits(float64(f))), "")
	} else if digits, ok := vm.GetField(table, "big_number").(vm.String); ok {
		e.add(bigElement, 0, lineBreaks.Replace(string(digits)))
	} else if text, ok := verbatim(vm.GetField(table, "verbatim_string")); ok {
		e.add(verbatimElement, 0, text)
	} else if entries, ok := vm.GetField(table, "map").(*vm.Table); ok {
		e.entries(mapElement, entries, depth)
	} else if members, ok := vm.GetField(table, "set").(*vm.Table); ok {
		e.entries(setElement, members, depth)
	} else {
		return false
	}
	return true
}

// untilZero cuts the text of a status or an error where Redis, in C, sees its end.
func untilZero(text string) string {
	if end := strings.IndexByte(text, 0); end >= 0 {
		return text[:end]
	}
	return text
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// verbatim returns the format, cut or padded to three letters, and then the text.
func verbatim(v vm.Value) (string, bool) {
	table, ok := v.(*vm.Table)
	if !ok {
		return "", false
	}
	format, hasFormat := vm.GetField(table, "format").(vm.String)
	text, hasText := vm.GetField(table, "string").(vm.String)
	return string((format + "   ")[:3] + text), hasFormat && hasText
}

func (e *encoder) entries(kind elementKind, table *vm.Table, depth int) {
	header := len(e.result)
	e.add(kind, 0, "")
	for key, v := range e.state.Pairs(table) {
		e.state.Tick(1)
		e.result[header].n++
		e.value(key, depth+1)
		if kind == mapElement {
			e.value(v, depth+1)
		}
	}
}

func bit(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}
