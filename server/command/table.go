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

// table is one immutable set of commands. A reload of modules makes a new one.
type table struct {
	// commands are in order of name.
	commands []*Command
	// slots is an open-addressed index by name, at most a quarter full.
	slots []slot
}

type slot struct {
	name dict.Ends // In lower case.
	cmd  *Command
}

func newTable(commands []*Command) *table {
	t := &table{commands: commands, slots: make([]slot, 4<<bits.Len(uint(len(commands))))}
	slices.SortFunc(t.commands, func(a, b *Command) int { return strings.Compare(a.Name, b.Name) })
	for _, cmd := range commands {
		name := []byte(cmd.Name)
		*t.slot(name) = slot{keyOfName(name), cmd}
	}
	return t
}

// lookup finds a command by its name in any letter case, or returns nil.
func (t *table) lookup(name []byte) *Command { return t.slot(name).cmd }

func (t *table) slot(name []byte) *slot {
	key := keyOfName(name)
	high, low := bits.Mul64(key.Head^bits.RotateLeft64(key.Tail, 29), 0x9e3779b97f4a7c15)
	for i := high ^ low; ; i++ {
		s := &t.slots[i&uint64(len(t.slots)-1)]
		if s.cmd == nil || s.name == key && (len(name) <= dict.EndsCover || is(name, s.cmd.Name)) {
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
func (cmd *Command) subcommand(name []byte) *Command {
	for _, sub := range cmd.Subcommands {
		if is(name, sub.Name[len(cmd.Name)+1:]) {
			return sub
		}
	}
	return nil
}

// resolve finds the row for a request. With an error, it returns the row only
// if the number of words is at fault.
func (t *table) resolve(args [][]byte) (*Command, error) { return resolveFrom(t.lookup(args[0]), args) }

// resolveFrom is resolve, given the row for the first word, or nil.
func resolveFrom(cmd *Command, args [][]byte) (*Command, error) {
	if cmd == nil {
		return nil, errUnknownCommand(args)
	}
	if cmd.Subcommands != nil && len(args) > 1 {
		sub := cmd.subcommand(args[1])
		if sub == nil {
			return nil, fmt.Errorf("ERR unknown subcommand '%s'. Try %s HELP.", clip(args[1], maxQuoted), strings.ToUpper(cmd.Name))
		}
		cmd = sub
	}
	if !cmd.takes(len(args)) {
		return cmd, errArity(cmd)
	}
	return cmd, nil
}

// lookupFullName is lookup that also finds "parent|subcommand".
func (t *table) lookupFullName(name []byte) *Command {
	parent, sub, isSub := bytes.Cut(name, []byte("|"))
	cmd := t.lookup(parent)
	if cmd != nil && isSub {
		return cmd.subcommand(sub)
	}
	return cmd
}

// all yields each command, followed by its subcommands.
func (t *table) all() iter.Seq[*Command] {
	return func(yield func(*Command) bool) {
		for _, cmd := range t.commands {
			if !yield(cmd) || slices.ContainsFunc(cmd.Subcommands, func(sub *Command) bool { return !yield(sub) }) {
				return
			}
		}
	}
}
