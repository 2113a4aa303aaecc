package vm

import lua "github.com/yuin/gopher-lua"

// opConcat works from the right, as Lua 5.1 does: it joins each run of strings
// and numbers in one step, and gives any other pair to __concat.
func (s *State) opConcat(at site) {
	first, last := at.B(), at.C()
	for last > first {
		from := last + 1
		for from > first && lua.LVCanConvToString(s.read(at, from-1)) {
			from--
		}
		if from < last {
			parts := s.reg.array[at.LocalBase+from : at.LocalBase+last+1]
			s.write(at, from, s.join(parts, joinedSize(parts)))
			last = from
			continue
		}
		last--
		a, b := s.read(at, last), s.read(at, last+1)
		method := s.eitherMetamethod(a, b, "__concat")
		if IsNil(method) {
			if lua.LVCanConvToString(a) {
				s.operandError("concatenate", b, last+1)
			}
			s.operandError("concatenate", a, last)
		}
		s.write(at, last, s.Call1(method, a, b))
	}
	s.write(at, at.A(), s.read(at, first))
}

// joinedSize bounds the length of parts as one string. It is -1 unless all are strings or numbers.
func joinedSize(parts []lua.LValue) (size int) {
	for _, part := range parts {
		switch part := part.(type) {
		case lua.LString:
			size += len(part)
		case lua.LNumber:
			size += numberBytes
		default:
			return -1
		}
	}
	return size
}

func (s *State) join(parts []lua.LValue, size int) lua.LValue {
	if size <= smallString {
		return s.String(s.keep(s.appendParts(s.room(size), parts)))
	}
	s.Charge(size)
	s.charged, s.used = s.charged-size, s.used-size // From here on it counts as a string.
	return s.String(View(s.appendParts(make([]byte, 0, size), parts)))
}

func (s *State) appendParts(b []byte, parts []lua.LValue) []byte {
	for _, part := range parts {
		if text, ok := part.(lua.LString); ok {
			b = append(b, text...)
		} else {
			b = s.AppendNumber(b, float64(part.(lua.LNumber)))
		}
	}
	return b
}
