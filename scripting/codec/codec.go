// Package codec is Redis's serialisation libraries for Lua: cjson, cmsgpack and struct.
package codec

import (
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/vm"
)

// Open installs the libraries in a new state. States that stand for one Redis
// interpreter share their settings.
func Open(s *vm.State, settings *Settings) {
	s.SetGlobal("cjson", openJSON(s, settings))
	s.SetGlobal("cmsgpack", openMessagePack(s))
	s.SetGlobal("struct", s.NewLibrary(vm.Library{"pack": structPack, "size": structSize, "unpack": structUnpack}))
}

// bytesPerTick is how much text a scan covers in one tick.
const bytesPerTick = 64

// maxPending is how many values a filler lets wait on the stack.
const maxPending = 64

// filler builds a decoded table. Its first values wait on the Lua stack, where
// the memory limit sees them, so that most tables are made at their final size.
// That is the size which growing one key at a time reaches, so # agrees with Redis.
type filler struct {
	s       *vm.State
	base    int  // the height of the stack below the table
	keyed   bool // a key is pushed before each value
	table   *lua.LTable
	lastKey int
}

func newFiller(s *vm.State, keyed bool) filler { return filler{s: s, base: s.Top(), keyed: keyed} }

// added follows the push of each item, or of each key and value.
func (f *filler) added() {
	if f.table == nil {
		pending := f.s.Args()[f.base:]
		last := len(pending) - 1
		// With holes or other keys than strings, only the real history gives the size.
		regular := !vm.IsNil(pending[last]) && (!f.keyed || isString(pending[last-1]))
		if regular && len(pending) < maxPending {
			return
		}
		f.create(regular)
		return
	}
	v := f.s.Pop()
	if f.keyed {
		f.s.Set(f.table, f.s.Pop(), v)
	} else {
		f.lastKey++
		f.s.SetInt(f.table, f.lastKey, v)
	}
}

func isString(v lua.LValue) bool {
	_, ok := v.(lua.LString)
	return ok
}

// create replaces the pending values by a table of them.
func (f *filler) create(presize bool) {
	s := f.s
	pending := s.Args()[f.base:]
	switch {
	case !presize || len(pending) == 0:
		f.table = s.NewTable(0, 0)
	case f.keyed:
		f.table = s.NewTable(0, len(pending)/2)
	default:
		f.table = s.NewTable(1<<bits.Len(uint(len(pending)-1)), 0)
	}
	if f.keyed {
		for i := 0; i < len(pending); i += 2 {
			s.Set(f.table, pending[i], pending[i+1])
		}
	} else {
		for i, v := range pending {
			s.SetInt(f.table, i+1, v)
		}
		f.lastKey = len(pending)
	}
	s.SetTop(f.base)
	s.Push(f.table)
}

// finish returns the table, which it leaves on the stack.
func (f *filler) finish() *lua.LTable {
	if f.table == nil {
		f.create(true)
	}
	return f.table
}

// indexes counts the keys of t and finds the highest. It reports false as soon
// as it meets one that is not a positive 32-bit integer.
func indexes(s *vm.State, t *lua.LTable) (count, highest int, ok bool) {
	items := vm.Items(t)
	s.Tick(len(items) / 16)
	for i, v := range items {
		if !vm.IsNil(v) {
			count, highest = count+1, i+1
		}
	}
	for _, e := range vm.Entries(t) {
		if s.Tick(1); vm.IsNil(e.Value) {
			continue
		}
		n, _ := e.Key.(lua.LNumber)
		if n < 1 || n >= 1<<31 || n != lua.LNumber(int(n)) {
			return 0, 0, false
		}
		count, highest = count+1, max(highest, int(n))
	}
	return count, highest, true
}
