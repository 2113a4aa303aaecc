package admin

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"moonbase/datatypes/glob"
	"moonbase/datatypes/resp"
	"moonbase/server/cluster"
	"moonbase/server/command"
)

func (a *Admin) introspectCommands() []*command.Spec {
	row := func(name string, arity int, since, syntax, summary string, run func(call) error) *command.Spec {
		return &command.Spec{Name: name, Arity: arity, Flags: command.Loading | command.Stale, Categories: "connection", Since: since, Syntax: syntax, Summary: summary, Run: a.handler(run)}
	}
	parent := row("command", -1, "2.8.13", "", "Describes every command.", commandInfo)
	parent.Subcommands = []*command.Spec{
		row("count", 2, "2.8.13", "", "Counts the commands.", commandCount),
		row("info", -2, "2.8.13", "[command-name [command-name ...]]", "Returns the arity, flags and key positions of commands.", commandInfo),
		row("docs", -2, "7.0.0", "[command-name [command-name ...]]", "Returns the summary and arguments of commands.", commandDocs),
		row("list", -2, "7.0.0", "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>]", "Lists the names of commands.", commandList),
		row("getkeys", -3, "2.8.13", "command [arg [arg ...]]", "Returns the keys in a request.", commandGetKeys),
		row("getkeysandflags", -3, "7.0.0", "command [arg [arg ...]]", "Returns the keys in a request, and what it does with each.", commandGetKeys),
	}
	return command.Group("server", []*command.Spec{parent})
}

func commandCount(c call) error { return c.ReplyInt(len(c.Engine.Table().Commands)) }

// askedCommands returns the rows that the request names, with nil for each
// unknown one, or else all of them.
func (c call) askedCommands() []*command.Spec {
	table := c.Engine.Table()
	if len(c.Args) <= 2 {
		return table.Commands
	}
	asked := make([]*command.Spec, len(c.Args)-2)
	for i, name := range c.Args[2:] {
		asked[i] = table.LookupFullName(name)
	}
	return asked
}

// maxDescribed bounds the names in one request, as each can take kilobytes to answer.
const maxDescribed = 10_000

var errTooManyDescribed = errors.New("ERR too many command names: give none to get them all")

func commandInfo(c call) error {
	if len(c.Args) > maxDescribed {
		return errTooManyDescribed
	}
	asked := c.askedCommands()
	c.Reply.Array(len(asked))
	for _, cmd := range asked {
		if cmd == nil {
			c.Reply.Null()
		} else {
			writeInfo(cmd, c.Reply)
		}
	}
	return nil
}

func writeInfo(cmd *command.Spec, r resp.Reply) {
	first, last, step, movable := cmd.KeyRange()
	r.Array(10)
	r.BulkString(cmd.Name)
	r.Int(int64(cmd.Arity))
	command.WriteNames(r, "", flagNames(cmd, movable))
	r.Int(int64(first))
	r.Int(int64(last))
	r.Int(int64(step))
	command.WriteNames(r, "@", cmd.ACLCategories())
	command.WriteTexts(r, r.Set, cluster.Tips(cmd.Name))
	r.Set(len(cmd.Keys))
	for i := range cmd.Keys {
		cmd.Keys[i].Write(r)
	}
	if len(cmd.Subcommands) == 0 {
		r.Set(0)
		return
	}
	r.Array(len(cmd.Subcommands))
	for _, sub := range cmd.Subcommands {
		writeInfo(sub, r)
	}
}

// flagNames returns the flags that COMMAND INFO shows, in Redis's order.
func flagNames(cmd *command.Spec, movable bool) (names []string) {
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"write", cmd.Has(command.Write)}, {"readonly", cmd.Has(command.ReadOnly)}, {"denyoom", cmd.Has(command.DenyOOM)}, {"module", cmd.Module != nil},
		{"admin", cmd.Has(command.Admin)}, {"pubsub", cmd.Has(command.PubSub)}, {"noscript", cmd.Has(command.NoScript)}, {"blocking", cmd.Has(command.Blocking)},
		{"loading", cmd.Has(command.Loading)}, {"stale", cmd.Has(command.Stale)}, {"skip_monitor", cmd.Has(command.SkipMonitor)},
		{"skip_slowlog", cmd.Has(command.SkipSlowlog)}, {"fast", cmd.Has(command.Fast)}, {"no_auth", cmd.Has(command.NoAuth)},
		{"no_mandatory_keys", keysAreOptional(cmd)}, {"no_multi", cmd.Has(command.NoMulti)}, {"movablekeys", movable},
		{"allow_busy", cmd.Has(command.AllowBusy)},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// keysAreOptional reports whether cmd runs Lua that may be given no keys at all.
func keysAreOptional(cmd *command.Spec) bool {
	return len(cmd.Keys) > 0 && (cmd.Group == "scripting" || cmd.Module != nil && cmd.Module.MovableKeys && cmd.Module.FirstKey == 0)
}

func commandList(c call) error {
	matches := func(*command.Spec) bool { return true }
	if len(c.Args) > 2 {
		if len(c.Args) != 5 || !command.IsWord(c.Args[2], "filterby") {
			return command.ErrSyntax
		}
		switch wanted := bytes.ToLower(c.Args[4]); {
		case command.IsWord(c.Args[3], "module"):
			matches = func(cmd *command.Spec) bool {
				return cmd.Module != nil && strings.EqualFold(cmd.Module.Name, string(wanted))
			}
		case command.IsWord(c.Args[3], "aclcat"):
			category := string(wanted)
			matches = func(cmd *command.Spec) bool { return slices.Contains(cmd.ACLCategories(), category) }
		case command.IsWord(c.Args[3], "pattern"):
			matches = func(cmd *command.Spec) bool { return glob.Match(wanted, []byte(cmd.Name)) }
		default:
			return command.ErrSyntax
		}
	}
	count := 0
	c.Reply.Begin(resp.Array)
	for cmd := range c.Engine.Table().All() {
		if matches(cmd) {
			c.Reply.BulkString(cmd.Name)
			count++
		}
	}
	c.Reply.End(count)
	return nil
}

func commandGetKeys(c call) error {
	args := c.Args[2:]
	cmd, err := c.Engine.Table().Resolve(args)
	switch {
	case cmd == nil:
		return errors.New("ERR Invalid command specified")
	case !slices.ContainsFunc(cmd.Keys, func(spec command.KeySpec) bool { return spec.Flags&command.NotKey == 0 }):
		return errors.New("ERR The command has no key arguments")
	case err != nil:
		return errors.New("ERR Invalid number of arguments specified for command")
	}
	uses := cmd.KeyUses(args)
	if len(uses) == 0 && !keysAreOptional(cmd) {
		return errors.New("ERR Invalid arguments specified for command")
	}
	c.Reply.Array(len(uses))
	for _, use := range uses {
		if command.IsWord(c.Args[1], "getkeys") {
			c.Reply.Bulk(use.Key)
			continue
		}
		c.Reply.Array(2)
		c.Reply.Bulk(use.Key)
		command.WriteNames(c.Reply, "", use.Flags.Names())
	}
	return nil
}
