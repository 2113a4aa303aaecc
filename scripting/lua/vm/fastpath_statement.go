package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// These make the conditions of the steps that have effects. A loop's gives yes to
// go round again. The others give yes when they are done.
//
// Go inlines nothing into a closure whose maker was itself inlined. The directives
// below prevent that, which saves 20% on sieve.

// tickAt is Tick for the step that closes a loop, at instruction pc. Every way round a loop passes one.
func (s *State) tickAt(pc int) {
	if s.ticksLeft--; s.ticksLeft < 0 {
		s.pollAt(pc)
	}
}

func (s *State) pollAt(pc int) {
	s.t.currentFrame.Pc = pc + 1 // For the line of a run that is stopped here.
	s.poll()
}

//go:noinline
func (s *State) jumpBack(pc int) condition {
	return func(registers) truth {
		s.tickAt(pc)
		return yes
	}
}

// forPrepare sets the index of a numeric for, in register a, back by its increment.
//
//go:noinline
func (s *State) forPrepare(a uint8) condition {
	return func(r registers) truth {
		r[a] = s.Number(float64(r[a].(lua.LNumber) - r[a+2].(lua.LNumber)))
		return yes
	}
}

// iterate advances a generic for over pairs or ipairs, without calling their
// iterators, which saves 33% on closures. Its registers from a are the iterator, the table,
// the last key, and the script's two variables.
//
//go:noinline
func (s *State) iterate(a uint8, pc int) condition {
	return func(r registers) truth {
		s.tickAt(pc)
		iterator, _ := r[a].(*lua.LFunction)
		t, isTable := r[a+1].(*lua.LTable)
		var key, v lua.LValue
		if i, ok := r[a+2].(lua.LNumber); isTable && iterator == s.iterators.items && ok && 0 <= i && i < 1<<maxArrayBits {
			key, v = s.nextItem(t, int(i))
		} else if isTable && (iterator == s.iterators.pairs || iterator == s.iterators.next) {
			key, v = s.next(t, r[a+2])
		}
		if key == nil {
			return declined
		}
		r[a+2], r[a+3], r[a+4] = key, key, v
		return truthOf(!IsNil(key))
	}
}

// varargs copies count values of ..., or all for MultRet, to the registers from target. It saves 22% on varargs.
//
//go:noinline
func (s *State) varargs(target, count int) condition {
	return func(r registers) truth {
		f := s.t.currentFrame
		extra := s.extraArguments(f)
		switch {
		case count == MultRet && len(extra) <= len(r)-target:
			s.setTop(f.LocalBase + target + copy(r[target:], extra))
		case count != MultRet && count <= len(extra):
			copy(r[target:], extra[:count])
		default:
			return declined
		}
		return yes
	}
}

// closeFrom is CLOSE. It saves 15% on a loop that makes closures.
//
//go:noinline
func (s *State) closeFrom(register int) condition {
	return func(registers) truth {
		s.closeUpvalues(s.t.currentFrame.LocalBase + register)
		return yes
	}
}

// setUpvalue assigns to a captured local that is not frozen. It saves 7% on closures.
//
//go:noinline
func (s *State) setUpvalue(slot int, value term) condition {
	return func(r registers) truth {
		u := upvalueOf(s.t.currentFrame.Fn.Upvalues[slot])
		if u.index == frozen {
			return declined
		}
		*u.place() = value.value(r)
		return yes
	}
}

// setElement is object[key] = value, for a writable table whose __newindex, if any,
// does not apply. It saves 38% on sieve.
//
//go:noinline
func (s *State) setElement(object uint8, key, value term) condition {
	if name, ok := key.fixed.(lua.LString); ok && !strings.HasPrefix(string(name), "__") {
		return s.setField(object, &cachedField{key: key.fixed}, value)
	}
	return func(r registers) truth {
		t, ok := r[object].(*lua.LTable)
		if !ok || inside(t).readOnly {
			return declined
		}
		k, v := key.value(r), value.value(r)
		switch item := itemAt(t, k); {
		case item != nil && (IsNil(t.Metatable) || !IsNil(*item)):
			*item = v
		case IsNil(t.Metatable) && isKey(k):
			if n, isNumber := k.(lua.LNumber); isNumber {
				k = s.Number(float64(n)) // The table may keep it, and follow may overwrite the register's.
			}
			s.store(inside(t), k, v)
		default:
			return declined
		}
		return yes
	}
}

// setField is setElement for a constant name that is no metamethod's. It saves
// 27% on a loop that updates fields.
//
//go:noinline
func (s *State) setField(object uint8, field *cachedField, value term) condition {
	return func(r registers) truth {
		t, ok := r[object].(*lua.LTable)
		if !ok || inside(t).readOnly {
			return declined
		}
		switch v := value.value(r); {
		case IsNil(field.in(t)) && !IsNil(t.Metatable):
			return declined
		case field.position >= 0:
			s.overwrite(inside(t), field.position, v)
		default:
			s.addField(inside(t), field.key, v)
		}
		return yes
	}
}
