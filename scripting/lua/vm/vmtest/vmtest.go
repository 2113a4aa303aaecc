// Package vmtest runs snippets of Lua in tests.
package vmtest

import (
	"strings"

	"moonbase/scripting/lua/vm"
)

// Eval runs source on s as the chunk user_script. It returns the results joined
// by "|", with a table or function shown as its type, or "error: " and a message.
func Eval(s *vm.State, source string) string {
	program, err := vm.Compile(source, "@user_script")
	if err != nil {
		return "error: " + err.Error()
	}
	return Run(s, program)
}

// Run is Eval for a compiled program.
func Run(s *vm.State, program *vm.Program) string {
	s.Begin()
	results, err := s.Run(s.Instantiate(program))
	defer s.Reset(err == nil)
	if err != nil {
		return "error: " + err.Error()
	}
	texts := make([]string, len(results))
	for i, v := range results {
		var ok bool
		if texts[i], ok = s.ToString(v); !ok {
			texts[i], _, _ = strings.Cut(v.String(), ":")
		}
	}
	return strings.Join(texts, "|")
}
