package vm

import (
	lua "github.com/yuin/gopher-lua"
)

// walk visits every table, function and coroutine that its roots can reach.
type walk struct {
	mark     uint32
	pending  []lua.LValue
	seen     map[any]struct{} // All but tables, which carry a mark.
	onString func(string)
	onStack  func(*registry)
	// onProgress is called after every valuesPerProgress values.
	onProgress func()
	values     int
}

const valuesPerProgress = 4096

func (s *State) newWalk(roots ...lua.LValue) *walk {
	s.walks++
	w := &walk{mark: s.walks, seen: map[any]struct{}{}, onString: func(string) {}, onStack: func(*registry) {}, onProgress: func() {}}
	inside(s.globals).mark = w.mark // Globals and what they hold belong to the embedder.
	w.add(roots...)
	return w
}

func (w *walk) firstSight(object any) bool {
	before := len(w.seen)
	w.seen[object] = struct{}{}
	return len(w.seen) > before
}

func (w *walk) add(values ...lua.LValue) {
	for _, v := range values {
		if w.values++; w.values%valuesPerProgress == 0 {
			w.onProgress()
		}
		switch object := v.(type) {
		case lua.LString:
			w.onString(string(object))
		case *lua.LTable:
			if t := inside(object); t.mark != w.mark {
				t.mark = w.mark
				w.pending = append(w.pending, v)
			}
		case *lua.LFunction, *lua.LState:
			if w.firstSight(v) {
				w.pending = append(w.pending, v)
			}
		}
	}
}

func (w *walk) addStack(reg *registry) {
	if w.firstSight(reg) {
		w.onStack(reg)
		w.add(reg.array[:reg.top]...)
	}
}

// objects yields each object once.
func (w *walk) objects(yield func(lua.LValue) bool) {
	for len(w.pending) > 0 {
		last := len(w.pending) - 1
		object := w.pending[last]
		w.pending = w.pending[:last]
		if !yield(object) {
			return
		}
		switch object := object.(type) {
		case *lua.LTable:
			t := inside(object)
			w.add(t.Metatable)
			w.add(t.array...)
			for _, e := range t.entries {
				w.add(e.Key, e.Value)
			}
		case *lua.LFunction:
			for _, u := range object.Upvalues {
				if w.add(u.Value()); !u.IsClosed() {
					w.addStack(upvalueOf(u).reg) // It keeps a coroutine's whole stack alive.
				}
			}
		case *lua.LState:
			if !object.Dead {
				w.addStack(threadOf(object).reg)
			}
		}
	}
}

// newCodeBytes returns the size of the chunk that fn belongs to, the first time
// that the walk meets that chunk.
func (w *walk) newCodeBytes(fn *lua.LFunction) int {
	if fn.IsG {
		return 0
	}
	program := prototypeOf(fn).program
	if !w.firstSight(program) {
		return 0
	}
	return program.bytes
}

// frozen, as the index of a closed upvalue, forbids assigning to it.
const frozen = -1

// Freeze makes read-only every table and captured local that the roots can
// reach, so that calling them leaves nothing behind. It
// reports false if it met a coroutine, which cannot be frozen.
func (s *State) Freeze(roots ...lua.LValue) bool {
	complete := true
	for object := range s.newWalk(roots...).objects {
		switch object := object.(type) {
		case *lua.LTable:
			SetReadOnly(object)
		case *lua.LFunction:
			for _, u := range object.Upvalues {
				u.Close() // It may be a local of a coroutine that nothing else reaches.
				upvalueOf(u).index = frozen
			}
		case *lua.LState:
			complete = false
		}
	}
	return complete
}

// KeepsState reports whether a call to one of the roots could change what a
// later call sees: they reach a captured local that some function assigns to, a
// writable table, or a coroutine.
func (s *State) KeepsState(roots ...lua.LValue) bool {
	for object := range s.newWalk(roots...).objects {
		switch object := object.(type) {
		case *lua.LTable:
			if !inside(object).readOnly {
				return true
			}
		case *lua.LFunction:
			if object.IsG && len(object.Upvalues) > 0 || !object.IsG && prototypeOf(object).source.AssignsOuter {
				return true
			}
		case *lua.LState:
			return true
		}
	}
	return false
}
