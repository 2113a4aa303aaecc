// Package command is the table of commands, and what their handlers share.
//
// A command is one Spec: a row that says how a request is checked, where its keys are and
// which handler runs it. Each family's package lists its rows, and the server joins them in
// a Table. The engine locks the keys and calls the handler with a Call, which parses, looks
// up, changes and replies. The same handler serves a client, MULTI, a script, a module and
// the replay of a log, and can reach neither the engine nor the disk.
package command

import (
	"strings"

	"moonbase/server/acl"
	"moonbase/server/stats"
	"moonbase/server/syntax"
)

// Spec is one row of the table.
type Spec struct {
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
	// not have written one. Unless it calls Record, a handler that changes the
	// keyspace is journaled as it was sent.
	Run         func(*Call) error
	Subcommands []*Spec

	// Databases, if set, lists the databases that a request names. A command that has it and
	// no Keys does not use the selected one.
	Databases func(args [][]byte) []int
	// Channels says which arguments are pub/sub channels.
	Channels ChannelSpec

	// Group is the family, as COMMAND DOCS names it.
	Group string
	// Module is set for a command that a module has registered.
	Module *ModuleInfo

	// The function Group fills in the rest.

	// SoleKey is the index of the only key, if every request has just that one. Otherwise it is 0.
	SoleKey int
	Stats   *stats.Command
	ACL     acl.Command
}

// ChannelSpec locates the channels among a command's words.
type ChannelSpec uint8

// The channels are none, the first argument or all arguments, or all arguments are patterns.
const (
	NoChannels ChannelSpec = iota
	FirstChannel
	AllChannels
	AllPatterns
)

// EveryDatabase may be among the results of Spec.Databases.
const EveryDatabase = acl.EveryDatabase

// ModuleInfo is what a module has declared of a command.
type ModuleInfo struct {
	Name string
	Args []syntax.Arg
	// FirstKey and LastKey are as in COMMAND INFO. MovableKeys says that there are others.
	FirstKey, LastKey int
	MovableKeys       bool
	// Table is the one that the command was published in. It is nil for a trigger or timer.
	Table *Table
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
	// DynamicKeys marks a command that may need locks beyond its Keys. Its handler
	// calls Extend or ExtendAll on the transaction, and returns their error.
	// Before a write that comes ahead of such a call, it takes a Savepoint.
	DynamicKeys
	// ScansKeyspace marks a command that reads the whole keyspace and needs no lock by
	// itself, but every lock to stay atomic inside MULTI or a script.
	ScansKeyspace
	// Unqueued commands run at once inside MULTI.
	Unqueued
	// Repeatable marks a command that, like those that read or write keys, leaves
	// no trace when its transaction is undone.
	Repeatable
	// WhileSubscribed commands are those that a RESP2 subscriber may send.
	WhileSubscribed
	// AfterLoad commands show Redis's Loading flag, but need the stored data here.
	AfterLoad
	// RunsQueue marks EXEC, whose locks and flags are those of the queued commands.
	RunsQueue
	// OwnTriggers marks a write that cannot be undone, and so runs the triggers of its keys by itself.
	OwnTriggers
	// ChangesUsers marks, in a cluster, the commands that change ACL users, which only a leader runs.
	ChangesUsers
)

// Has reports whether cmd has one of the flags.
func (cmd *Spec) Has(anyOf Flags) bool { return cmd.Flags&anyOf != 0 }

// TakesArgs reports whether a request of so many words fits the arity.
func (cmd *Spec) TakesArgs(words int) bool {
	return words == cmd.Arity || cmd.Arity < 0 && words >= -cmd.Arity
}

// Group completes the rows of one family, and returns them.
func Group(name string, rows []*Spec) []*Spec {
	for _, cmd := range rows {
		if cmd.complete(name); cmd.Subcommands != nil {
			cmd.Subcommands = append(cmd.Subcommands, helpFor(cmd))
		}
		for _, sub := range cmd.Subcommands {
			sub.Name = cmd.Name + "|" + sub.Name
			sub.complete(name)
			sub.ACL.Parent = cmd.Name
		}
	}
	return rows
}

func (cmd *Spec) complete(group string) {
	cmd.Group, cmd.SoleKey, cmd.Stats = group, cmd.findSoleKey(), new(stats.Command)
	cmd.ACL = acl.Command{Name: cmd.Name, Categories: acl.CategoriesNamed(cmd.ACLCategories()...)}
}

// helpFor returns the HELP subcommand, which prints the rows of the others.
func helpFor(parent *Spec) *Spec {
	return &Spec{
		Name: "help", Arity: 2, Flags: Loading | Stale | parent.Subcommands[0].Flags&AfterLoad, Since: parent.Since,
		Categories: parent.Categories,
		Summary:    "Lists the subcommands.",
		Run: func(c *Call) error {
			c.Reply.Array(1 + 2*len(parent.Subcommands))
			c.Reply.Status(strings.ToUpper(parent.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
			for _, sub := range parent.Subcommands {
				c.Reply.Status(strings.TrimSpace(strings.ToUpper(sub.Name[len(parent.Name)+1:]) + " " + sub.Syntax))
				c.Reply.Status("    " + sub.Summary)
			}
			return nil
		},
	}
}

// Arguments returns what follows the command's name, from its Syntax or from
// its module's declaration. It panics on a malformed Syntax, which a test rules out.
func (cmd *Spec) Arguments() []syntax.Arg {
	if cmd.Module != nil {
		return cmd.Module.Args
	}
	args, err := syntax.Parse(cmd.Syntax)
	if err != nil {
		panic(err)
	}
	return args
}
