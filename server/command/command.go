// Package command is the table of commands and the way a request runs.
//
// A command is one row, registered beside its handler in its family's file.
// Dispatch reads the row to check the request and to lock its keys; then the
// handler parses, looks up, changes and replies. The same handler serves a
// client, MULTI, a script, a module and the replay of a log.
package command

import (
	"strings"

	"moonbase/modules"
	"moonbase/server/acl"
)

// Command is one row of the table.
type Command struct {
	// Name is in lower case. A subcommand's becomes "parent|name".
	Name string
	// Arity counts the name too. If negative, it is the least number of words.
	Arity int
	Flags Flags
	// Keys says where the keys are, and so which locks the handler runs under.
	Keys []KeySpec
	// Categories are the ACL categories that Group and Flags do not imply and,
	// each after a minus sign, those that they imply wrongly.
	Categories string
	// Since is the version of Redis that introduced the command.
	Since string
	// Syntax follows the name, as in "key value [NX|XX] [EX seconds]" or
	// "key field value [field value ...]".
	Syntax  string
	Summary string

	// Run is the handler. An error that it returns becomes the reply, so it must
	// not have written one. Unless it calls record, a handler that changes the
	// keyspace is journaled as it was sent.
	Run         func(*Call) error
	Subcommands []*Command

	// Group is the family, as COMMAND DOCS names it.
	Group string

	// soleKey is the index of the only key, if every request has just that one. Otherwise it is 0.
	soleKey int
	module  *modules.Command
	stats   *commandStats
	class   acl.Command
}

// Flags are the properties of a command.
type Flags uint32

// These flags mean what they do in Redis's COMMAND INFO.
const (
	Write Flags = 1 << iota
	ReadOnly
	DenyOOM
	Admin
	PubSub
	NoScript
	Blocking
	Loading
	Stale
	SkipMonitor
	SkipSlowlog
	Fast
	NoAuth
	MayReplicate
	NoMulti
	AllowBusy

	// LocksAll commands run with every lock.
	LocksAll
	// Extends marks a command that may need locks beyond its Keys. Its handler
	// calls Extend or ExtendAll on the transaction, and returns their error.
	// Before a write that comes ahead of such a call, it takes a Savepoint.
	Extends
	// Walks marks a command that reads the whole keyspace and needs no lock by
	// itself, but every lock to stay atomic inside MULTI or a script.
	Walks
	// Unqueued commands run at once inside MULTI.
	Unqueued
	// Repeatable marks a command that, like those that read or write keys, leaves
	// no trace when its transaction is undone.
	Repeatable
	// WhileSubscribed commands are those that a RESP2 subscriber may send.
	WhileSubscribed
)

func (cmd *Command) is(anyOf Flags) bool { return cmd.Flags&anyOf != 0 }

func (cmd *Command) takes(words int) bool {
	return words == cmd.Arity || cmd.Arity < 0 && words >= -cmd.Arity
}

// builtins is every built-in command, filled by the files' init functions.
var builtins []*Command

// register adds a family's rows to the table.
func register(group string, commands ...*Command) {
	for _, cmd := range commands {
		cmd.Group = group
		for _, sub := range cmd.Subcommands {
			sub.Name, sub.Group = cmd.Name+"|"+sub.Name, group
		}
		if cmd.Subcommands != nil {
			cmd.Subcommands = append(cmd.Subcommands, helpFor(cmd))
		}
	}
	builtins = append(builtins, commands...)
}

// helpFor returns the HELP subcommand, which prints the rows of the others.
func helpFor(parent *Command) *Command {
	return &Command{
		Name: parent.Name + "|help", Arity: 2, Flags: Loading | Stale, Group: parent.Group, Since: parent.Since,
		Categories: parent.Categories,
		Summary:    "Lists the subcommands.",
		Run: func(c *Call) error {
			c.reply.Array(1 + 2*len(parent.Subcommands))
			c.reply.Status(strings.ToUpper(parent.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
			for _, sub := range parent.Subcommands {
				c.reply.Status(strings.TrimSpace(strings.ToUpper(sub.Name[len(parent.Name)+1:]) + " " + sub.Syntax))
				c.reply.Status("    " + sub.Summary)
			}
			return nil
		},
	}
}
