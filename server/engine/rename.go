package engine

import (
	"fmt"
	"slices"
	"strings"

	"moonbase/server/command"
	"moonbase/server/config"
)

// renames maps each name that rename-command has changed to the name of the row
// that it now calls, or to "" for none. Rows keep their own names, so ACL rules,
// statistics and the journal do not depend on it.
type renames map[string]string

// readRenames applies the lines in order, to the commands of t.
func readRenames(lines []config.Line, t *command.Table) (renames, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	r := renames{}
	for _, line := range lines {
		if len(line.Words) != 2 {
			return nil, fmt.Errorf(`%s: rename-command takes a command and its new name, or ""`, line.Place)
		}
		from, to := strings.ToLower(line.Words[0]), strings.ToLower(line.Words[1])
		cmd := r.lookup(t, []byte(from))
		switch {
		case cmd == nil && to == "": // Such as DEBUG: what is not here is as good as removed.
		case cmd == nil:
			return nil, fmt.Errorf("%s: rename-command: there is no such command", line.Place)
		case to != from && r.lookup(t, []byte(to)) != nil:
			return nil, fmt.Errorf("%s: rename-command: the new name is taken", line.Place)
		}
		if r[from] = ""; to != "" {
			r[to] = cmd.Name
		}
	}
	return r, nil
}

// lookup finds the row that a client means by name.
func (r renames) lookup(t *command.Table, name []byte) *command.Spec {
	var buffer [32]byte
	lower := append(buffer[:0], name...)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	if own, renamed := r[string(lower)]; renamed {
		name = []byte(own)
	}
	return t.Lookup(name)
}

// Resolve finds the row for a request of a client or a script.
func (e *Engine) Resolve(args [][]byte) (*command.Spec, error) {
	if e.renames != nil {
		return command.ResolveFrom(e.renames.lookup(e.Table(), args[0]), args)
	}
	cmd := e.Table().Lookup(args[0])
	if cmd != nil && cmd.Subcommands == nil && cmd.TakesArgs(len(args)) {
		return cmd, nil
	}
	return command.ResolveFrom(cmd, args)
}

// resolveRecord finds the row for a command of a log. Moonbase logs a renamed command under its
// own name, and Redis under the new one.
func (e *Engine) resolveRecord(args [][]byte) (*command.Spec, error) {
	if cmd := e.Table().Lookup(args[0]); cmd != nil {
		return command.ResolveFrom(cmd, args)
	}
	return e.Resolve(args)
}

// withOwnName returns a request as its handler and the journal must see it.
func withOwnName(cmd *command.Spec, args [][]byte) [][]byte {
	own, _, _ := strings.Cut(cmd.Name, "|")
	if command.IsWord(args[0], own) {
		return args
	}
	return slices.Concat([][]byte{[]byte(own)}, args[1:])
}
