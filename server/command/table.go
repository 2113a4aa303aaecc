package command

import (
	"bytes"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"moonbase/datatypes/dict"
)

// Table is one immutable set of commands. A reload of modules makes a new one.
type Table struct {
	// Commands are in order of name.
	Commands []*Spec
	// slots is an open-addressed index by name, at most a quarter full.
	// Measured: it saves 6% of the CPU time of a pipelined GET, compared with a map.
	slots []slot
}

type slot struct {
	name dict.Ends // In lower case.
	cmd  *Spec
}

// NewTable indexes rows that Group has completed.
func NewTable(commands []*Spec) *Table {
	t := &Table{Commands: slices.Clone(commands), slots: make([]slot, 4<<bits.Len(uint(len(commands))))}
	slices.SortFunc(t.Commands, func(a, b *Spec) int { return strings.Compare(a.Name, b.Name) })
	for _, cmd := range commands {
		name := []byte(cmd.Name)
		*t.slot(name) = slot{keyOfName(name), cmd}
	}
	return t
}

// Lookup finds a command by its name in any letter case, or returns nil.
func (t *Table) Lookup(name []byte) *Spec { return t.slot(name).cmd }

func (t *Table) slot(name []byte) *slot {
	key := keyOfName(name)
	high, low := bits.Mul64(key.Head^bits.RotateLeft64(key.Tail, 29), 0x9e3779b97f4a7c15)
	for i := high ^ low; ; i++ {
		s := &t.slots[i&uint64(len(t.slots)-1)]
		if s.cmd == nil || s.name == key && (len(name) <= dict.EndsCover || IsWord(name, s.cmd.Name)) {
			return s
		}
	}
}

func keyOfName(name []byte) dict.Ends {
	ends := dict.EndsOf(name)
	if ends.Head = lowerBytes(ends.Head); ends.Tail != 0 {
		ends.Tail = lowerBytes(ends.Tail)
	}
	return ends
}

// lowerBytes puts each ASCII letter among eight bytes in lower case.
func lowerBytes(word uint64) uint64 {
	const each = 0x0101010101010101
	ascii := word & (0x7f * each)
	fromA, pastZ := ascii+(0x80-'A')*each, ascii+(0x7f-'Z')*each // Each sets its bytes' top bits.
	return word | fromA&^pastZ&^word&(0x80*each)>>2
}

// subcommand finds one of cmd's subcommands, or returns nil.
func (cmd *Spec) subcommand(name []byte) *Spec {
	for _, sub := range cmd.Subcommands {
		if IsWord(name, sub.Name[len(cmd.Name)+1:]) {
			return sub
		}
	}
	return nil
}

// Resolve finds the row for a request. With an error, it returns the row only
// if the number of words is at fault.
func (t *Table) Resolve(args [][]byte) (*Spec, error) { return ResolveFrom(t.Lookup(args[0]), args) }

// ResolveFrom is Resolve, given the row for the first word, or nil.
func ResolveFrom(cmd *Spec, args [][]byte) (*Spec, error) {
	if cmd == nil {
		return nil, errUnknownCommand(args)
	}
	if cmd.Subcommands != nil && len(args) > 1 {
		sub := cmd.subcommand(args[1])
		if sub == nil {
			return nil, fmt.Errorf("ERR unknown subcommand '%s'. Try %s HELP.", Clip(args[1], MaxQuoted), strings.ToUpper(cmd.Name))
		}
		cmd = sub
	}
	if !cmd.TakesArgs(len(args)) {
		return cmd, ErrArity(cmd)
	}
	return cmd, nil
}

// LookupFullName is Lookup that also finds "parent|subcommand".
func (t *Table) LookupFullName(name []byte) *Spec {
	parent, sub, isSub := bytes.Cut(name, []byte("|"))
	cmd := t.Lookup(parent)
	if cmd != nil && isSub {
		return cmd.subcommand(sub)
	}
	return cmd
}

// All yields each command, followed by its subcommands.
func (t *Table) All() iter.Seq[*Spec] {
	return func(yield func(*Spec) bool) {
		for _, cmd := range t.Commands {
			if !yield(cmd) || slices.ContainsFunc(cmd.Subcommands, func(sub *Spec) bool { return !yield(sub) }) {
				return
			}
		}
	}
}
