package scripting

import (
	"errors"
	"strings"
	"sync/atomic"

	"moonbase/datatypes/resp"
)

// Script is a compiled EVAL script. Its fields do not change.
type Script struct {
	SHA  string // In lower case.
	Body string
	// Shebang is set when the script starts with "#!lua". Without one, it has no
	// Flags and Redis's older rules for writes and memory apply.
	Shebang bool
	Flags   Flags

	runtime *Runtime
	used    atomic.Uint64 // The cache's clock at the last run.
}

var errNoVM = errors.New("ERR the Lua virtual machine is not connected")

func (r *Runtime) compileScript(sha, body string) (*Script, error) {
	script := &Script{SHA: sha, Body: body, Shebang: strings.HasPrefix(body, "#!"), runtime: r}
	if script.Shebang {
		var err error
		if script.Flags, _, err = parseScriptShebang(body); err != nil {
			return nil, err
		}
	}
	return script, nil
}

// Run runs the script with KEYS and ARGV. It keeps neither.
func (s *Script) Run(host Host, keys, args [][]byte, reply resp.Reply) (Outcome, error) {
	s.runtime.Scripts.touch(s)
	return Outcome{}, errNoVM
}

type result struct{}

func (result) write(reply resp.Reply) { reply.Null() }
