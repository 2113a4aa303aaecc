package stdlib

import (
	"strings"

	"moonbase/scripting/lua/vm"
)

func baseLoadString(s *vm.State) int {
	source := s.CheckString(1)
	return returnChunk(s, source, s.OptString(2, source))
}

func baseLoad(s *vm.State) int {
	name, reader := s.OptString(2, "=(load)"), s.CheckFunction(1)
	var source strings.Builder
	for {
		s.Push(reader)
		if failure := s.PCall(0, 1); failure != nil {
			return returnPair(s, vm.Nil, failure.Value)
		}
		v := s.Pop()
		piece, ok := s.ToString(v)
		if !ok && !vm.IsNil(v) {
			return returnPair(s, vm.Nil, s.String(s.Where(1)+"reader function must return a string"))
		}
		if piece == "" {
			return returnChunk(s, source.String(), name)
		}
		s.Charge(2 * len(piece))
		source.WriteString(piece)
	}
}

func returnChunk(s *vm.State, source, name string) int {
	fn, err := s.Load(source, name)
	if err != nil {
		return returnPair(s, vm.Nil, s.String(err.Error()))
	}
	return s.Return(fn)
}
