package command

import (
	"bytes"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// table is one immutable set of commands. A reload of modules makes a new one.
type table struct {
	// commands are in order of name.
	commands []*Command
	// slots is an open-addressed index by name, at most a quarter full.
	slots []*Command
}

func newTable(commands []*Command) *table {
	t := &table{commands: commands, slots: make([]*Command, 4<<bits.Len(uint(len(commands))))}
	slices.SortFunc(t.commands, func(a, b *Command) int { return strings.Compare(a.Name, b.Name) })
	for _, cmd := range commands {
		*t.slot([]byte(cmd.Name)) = cmd
	}
	return t
}

// lookup finds a command by its name in any letter case, or returns nil.
func (t *table) lookup(name []byte) *Command { return *t.slot(name) }

func (t *table) slot(name []byte) **Command {
	var hash uint
	for _, c := range name {
		hash = hash*31 + uint(c|0x20)
	}
	for ; ; hash++ {
		slot := &t.slots[hash&uint(len(t.slots)-1)]
		if *slot == nil || is(name, (*slot).Name) {
			return slot
		}
	}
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
