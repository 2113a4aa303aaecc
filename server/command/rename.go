package command

import (
	"fmt"
	"slices"
	"strings"

	"moonbase/server/config"
)

// Renames maps each name that rename-command has changed to the name of the row
// that it now calls, or to "" for none. Rows keep their own names, so ACL rules,
// statistics and the journal do not depend on it.
type Renames map[string]string

// ReadRenames applies the lines in order, to the commands of t.
func ReadRenames(lines []config.Line, t *Table) (Renames, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	r := Renames{}
	for _, line := range lines {
		if len(line.Words) != 2 {
			return nil, fmt.Errorf(`%s: rename-command takes a command and its new name, or ""`, line.Place)
		}
		from, to := strings.ToLower(line.Words[0]), strings.ToLower(line.Words[1])
		cmd := r.Lookup(t, []byte(from))
		switch {
		case cmd == nil && to == "": // Such as DEBUG: what is not here is as good as removed.
		case cmd == nil:
			return nil, fmt.Errorf("%s: rename-command: there is no such command", line.Place)
		case to != from && r.Lookup(t, []byte(to)) != nil:
			return nil, fmt.Errorf("%s: rename-command: the new name is taken", line.Place)
		}
		if r[from] = ""; to != "" {
			r[to] = cmd.Name
		}
	}
	return r, nil
}

// Lookup finds the row that a client means by name.
func (r Renames) Lookup(t *Table, name []byte) *Spec {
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

// WithOwnName returns a request as its handler and the journal must see it.
func (cmd *Spec) WithOwnName(args [][]byte) [][]byte {
	own, _, _ := strings.Cut(cmd.Name, "|")
	if IsWord(args[0], own) {
		return args
	}
	return slices.Concat([][]byte{[]byte(own)}, args[1:])
}
