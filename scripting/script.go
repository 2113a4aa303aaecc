package scripting

import (
	"fmt"
	"strings"
	"sync/atomic"

	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// Script is a compiled EVAL script. Its fields do not change.
type Script struct {
	SHA  string // In lower case.
	Body string
	// Shebang is set when the script starts with "#!lua". Without one, it has no
	// Flags and Redis's older rules for writes and memory apply.
	Shebang bool
	Flags   Flags

	entry entry
	used  atomic.Uint64 // The cache's clock at the last run.
}

func (r *Runtime) compileScript(sha, body string) (*Script, error) {
	script := &Script{SHA: sha, Body: body, Shebang: strings.HasPrefix(body, "#!")}
	code := body
	if script.Shebang {
		var err error
		if script.Flags, code, err = parseScriptShebang(body); err != nil {
			return nil, err
		}
	}
	u, err := newUnit(code, "user_script")
	if err != nil {
		return nil, fmt.Errorf("ERR Error compiling script (new function): %w", err)
	}
	script.entry = entry{runtime: r, unit: u, name: sha}
	return script, nil
}

// Run runs the script with KEYS and ARGV. It keeps neither.
func (s *Script) Run(host Host, keys, args [][]byte, reply resp.Reply) (Outcome, error) {
	s.entry.runtime.Scripts.touch(s)
	return s.entry.run(scriptDialect, nil, host, reply, func(s *state) int {
		s.Fill(s.keys, keys)
		s.Fill(s.argv, args)
		return 0
	})
}

func (s *state) openScriptAPI() {
	s.keys, s.argv = s.NewRunTable(), s.NewRunTable()
	s.SetGlobal("KEYS", s.keys)
	s.SetGlobal("ARGV", s.argv)
	s.define(s.runAPI, vm.Library{
		// Only effects are ever replicated, and no debugger is ever attached.
		"replicate_commands": func(s *vm.State) int { return s.Return(vm.True) },
		"breakpoint":         func(s *vm.State) int { return s.Return(vm.False) },
		"debug":              func(*vm.State) int { return 0 },
	})
	for _, name := range apiNames {
		s.SetGlobal(name, s.runAPI)
	}
}
