package command

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"moonbase/datatypes/glob"
	"moonbase/datatypes/resp"
)

func init() {
	row := func(name string, arity int, since, syntax, summary string, run func(*Call) error) *Command {
		return &Command{Name: name, Arity: arity, Flags: Loading | Stale, Categories: "connection", Since: since, Syntax: syntax, Summary: summary, Run: run}
	}
	parent := row("command", -1, "2.8.13", "", "Describes every command.", commandInfo)
	parent.Subcommands = []*Command{
		row("count", 2, "2.8.13", "", "Counts the commands.", commandCount),
		row("info", -2, "2.8.13", "[command-name [command-name ...]]", "Returns the arity, flags and key positions of commands.", commandInfo),
		row("docs", -2, "7.0.0", "[command-name [command-name ...]]", "Returns the summary and arguments of commands.", commandDocs),
		row("list", -2, "7.0.0", "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>]", "Lists the names of commands.", commandList),
		row("getkeys", -3, "2.8.13", "command [arg [arg ...]]", "Returns the keys in a request.", commandGetKeys),
		row("getkeysandflags", -3, "7.0.0", "command [arg [arg ...]]", "Returns the keys in a request, and what it does with each.", commandGetKeys),
	}
	register("server", parent)
}

func commandCount(c *Call) error { return c.replyInt(len(c.engine.table.Load().commands)) }

// askedCommands returns the rows that the request names, with nil for each
// unknown one, or else all of them.
func (c *Call) askedCommands() []*Command {
	table := c.engine.table.Load()
	if len(c.args) <= 2 {
		return table.commands
	}
	asked := make([]*Command, len(c.args)-2)
	for i, name := range c.args[2:] {
		asked[i] = table.lookupFullName(name)
	}
	return asked
}

// maxDescribed bounds the names in one request, as each can take kilobytes to answer.
const maxDescribed = 10_000

var errTooManyDescribed = errors.New("ERR too many command names: give none to get them all")

func commandInfo(c *Call) error {
	if len(c.args) > maxDescribed {
		return errTooManyDescribed
	}
	asked := c.askedCommands()
	c.reply.Array(len(asked))
	for _, cmd := range asked {
		if cmd == nil {
			c.reply.Null()
		} else {
			cmd.writeInfo(c.reply)
		}
	}
	return nil
}

func (cmd *Command) writeInfo(r resp.Reply) {
	first, last, step, movable := cmd.keyRange()
	r.Array(10)
	r.BulkString(cmd.Name)
	r.Int(int64(cmd.Arity))
	writeNames(r, "", cmd.flagNames(movable))
	r.Int(int64(first))
	r.Int(int64(last))
	r.Int(int64(step))
	writeNames(r, "@", cmd.categories())
	r.Set(0) // Tips are for clients of a cluster.
	r.Set(len(cmd.Keys))
	for i := range cmd.Keys {
		cmd.Keys[i].write(r)
	}
	if len(cmd.Subcommands) == 0 {
		r.Set(0)
		return
	}
	r.Array(len(cmd.Subcommands))
	for _, sub := range cmd.Subcommands {
		sub.writeInfo(r)
	}
}

func writeNames(r resp.Reply, prefix string, names []string) {
	r.Set(len(names))
	for _, name := range names {
		r.Status(prefix + name)
	}
}

// flagNames returns the flags that COMMAND INFO shows, in Redis's order.
func (cmd *Command) flagNames(movable bool) (names []string) {
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"write", cmd.is(Write)}, {"readonly", cmd.is(ReadOnly)}, {"denyoom", cmd.is(DenyOOM)}, {"module", cmd.module != nil},
		{"admin", cmd.is(Admin)}, {"pubsub", cmd.is(PubSub)}, {"noscript", cmd.is(NoScript)}, {"blocking", cmd.is(Blocking)},
		{"loading", cmd.is(Loading)}, {"stale", cmd.is(Stale)}, {"skip_monitor", cmd.is(SkipMonitor)},
		{"skip_slowlog", cmd.is(SkipSlowlog)}, {"fast", cmd.is(Fast)}, {"no_auth", cmd.is(NoAuth)},
		{"no_mandatory_keys", cmd.keysAreOptional()}, {"no_multi", cmd.is(NoMulti)}, {"movablekeys", movable},
		{"allow_busy", cmd.is(AllowBusy)},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// keysAreOptional reports whether cmd runs Lua that may be given no keys at all.
func (cmd *Command) keysAreOptional() bool {
	return len(cmd.Keys) > 0 && (cmd.Group == "scripting" || cmd.module != nil && cmd.module.MovableKeys && cmd.module.FirstKey == 0)
}

func commandList(c *Call) error {
	matches := func(*Command) bool { return true }
	if len(c.args) > 2 {
		if len(c.args) != 5 || !is(c.args[2], "filterby") {
			return errSyntax
		}
		switch wanted := bytes.ToLower(c.args[4]); {
		case is(c.args[3], "module"):
			matches = func(cmd *Command) bool {
				return cmd.module != nil && strings.EqualFold(cmd.module.Module, string(wanted))
			}
		case is(c.args[3], "aclcat"):
			category := string(wanted)
			matches = func(cmd *Command) bool { return slices.Contains(cmd.categories(), category) }
		case is(c.args[3], "pattern"):
			matches = func(cmd *Command) bool { return glob.Match(wanted, []byte(cmd.Name)) }
		default:
			return errSyntax
		}
	}
	count := 0
	c.reply.Begin(resp.Array)
	for cmd := range c.engine.table.Load().all() {
		if matches(cmd) {
			c.reply.BulkString(cmd.Name)
			count++
		}
	}
	c.reply.End(count)
	return nil
}

func commandGetKeys(c *Call) error {
	args := c.args[2:]
	cmd, err := c.engine.table.Load().resolve(args)
	switch {
	case cmd == nil:
		return errors.New("ERR Invalid command specified")
	case !slices.ContainsFunc(cmd.Keys, func(spec KeySpec) bool { return spec.Flags&NotKey == 0 }):
		return errors.New("ERR The command has no key arguments")
	case err != nil:
		return errors.New("ERR Invalid number of arguments specified for command")
	}
	uses := cmd.keyUses(args)
	if len(uses) == 0 && !cmd.keysAreOptional() {
		return errors.New("ERR Invalid arguments specified for command")
	}
	c.reply.Array(len(uses))
	for _, use := range uses {
		if is(c.args[1], "getkeys") {
			c.reply.Bulk(use.key)
			continue
		}
		c.reply.Array(2)
		c.reply.Bulk(use.key)
		writeNames(c.reply, "", use.flags.names())
	}
	return nil
}
