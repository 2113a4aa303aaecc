package admin

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moonbase/datatypes/glob"
	"moonbase/persistence/rdb"
	"moonbase/scripting"
	"moonbase/server/command"
)

func (a *Admin) functionCommands() []*command.Spec {
	// A change takes every lock, since a snapshot reads the libraries at its cut.
	// Those that compile do so first, and then extend their transaction.
	const removes, compiles = command.NoScript | command.Write | command.LocksAll, command.NoScript | command.Write | command.DenyOOM | command.DynamicKeys
	return command.Group("scripting", []*command.Spec{
		{Name: "function", Arity: -2, Since: "7.0.0", Summary: "Manages Function libraries.", Subcommands: []*command.Spec{
			{Name: "load", Arity: -3, Flags: compiles, Since: "7.0.0",
				Syntax: "[REPLACE] function-code", Summary: "Adds a library.", Run: a.handler(functionLoad)},
			{Name: "delete", Arity: 3, Flags: removes, Since: "7.0.0",
				Syntax: "library-name", Summary: "Removes a library and its functions.", Run: a.handler(functionDelete)},
			{Name: "flush", Arity: -2, Flags: removes, Since: "7.0.0",
				Syntax: "[ASYNC|SYNC]", Summary: "Removes every library that is neither in the modules folder nor deployed.", Run: a.handler(functionFlush)},
			{Name: "list", Arity: -2, Flags: command.NoScript, Since: "7.0.0",
				Syntax: "[LIBRARYNAME library-name-pattern] [WITHCODE]", Summary: "Describes the libraries and their functions.", Run: a.handler(functionList)},
			{Name: "dump", Arity: 2, Flags: command.NoScript, Since: "7.0.0",
				Summary: "Returns the libraries as a payload for FUNCTION RESTORE.", Run: a.handler(functionDump)},
			{Name: "restore", Arity: -3, Flags: compiles, Since: "7.0.0",
				Syntax: "serialized-value [FLUSH|APPEND|REPLACE]", Summary: "Adds the libraries of a FUNCTION DUMP.", Run: a.handler(functionRestore)},
			{Name: "stats", Arity: 2, Flags: command.NoScript | command.AllowBusy, Since: "7.0.0",
				Summary: "Counts the libraries, and shows the function that is furthest past busy-reply-threshold.", Run: a.handler(functionStats)},
			{Name: "kill", Arity: 2, Flags: command.NoScript | command.AllowBusy, Since: "7.0.0",
				Summary: "Stops and undoes every script that has run past busy-reply-threshold.", Run: a.handler(scriptKill)},
		}},
	})
}

func functionLoad(c call) error {
	last, policy := len(c.Args)-1, scripting.Append
	for _, option := range c.Args[2:last] {
		if !command.IsWord(option, "replace") {
			return fmt.Errorf("ERR Unknown option given: %s", command.Clip(option, command.MaxQuoted))
		}
		policy = scripting.Replace
	}
	libraries, err := c.addLibraries(policy, c.Args[last:])
	if err != nil {
		return err
	}
	c.Reply.BulkString(libraries[0].Name)
	return nil
}

func functionRestore(c call) error {
	policy := scripting.Append
	switch options := c.Args[3:]; {
	case len(options) > 1:
		return command.ErrSubcommandSyntax(c.Args)
	case len(options) == 0 || command.IsWord(options[0], "append"):
	case command.IsWord(options[0], "replace"):
		policy = scripting.Replace
	case command.IsWord(options[0], "flush"):
		policy = scripting.Flush
	default:
		return errors.New("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.ReadFunctionDump(c.Args[2], rdb.Options{})
	if errors.Is(err, rdb.ErrPayload) {
		return fmt.Errorf("ERR DUMP %w", err)
	} else if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	_, err = c.addLibraries(policy, sources)
	if taken, ok := errors.AsType[scripting.NameTaken](err); ok { // Here Redis does not quote the name.
		return fmt.Errorf("ERR Library %s already exists", string(taken))
	} else if err != nil {
		return err
	}
	return c.ReplyOK()
}

// addLibraries registers all of sources or none, and journals the request. Their
// top levels run before it takes every lock, and not again if it has to restart for that.
func (c call) addLibraries(policy scripting.Policy, sources [][]byte) ([]*scripting.Library, error) {
	runtime, libraries := c.Engine.Lua, c.Compiled
	c.Compiled = nil
	if !slices.EqualFunc(libraries, sources, func(l *scripting.Library, source []byte) bool { return l.Code == string(source) }) {
		timeout := scripting.LoadTimeout
		if c.Tx.Replaying() { // It has loaded once, and a busy machine must not lose it now.
			timeout = 0
		}
		libraries = make([]*scripting.Library, len(sources))
		for i, source := range sources {
			var err error
			if libraries[i], err = runtime.CompileLibrary(string(source), timeout); err != nil {
				return nil, err
			}
		}
	}
	if err := c.LockEverything(); err != nil {
		c.Compiled = libraries
		return nil, err
	}
	if err := runtime.Functions.Add(policy, libraries...); err != nil {
		return nil, err
	}
	c.Record(c.Args...)
	return libraries, nil
}

func functionDelete(c call) error {
	if err := c.Engine.Lua.Functions.Delete(string(c.Args[2])); err != nil {
		return err
	}
	c.Record(c.Args...)
	return c.ReplyOK()
}

func functionFlush(c call) error {
	switch {
	case len(c.Args) > 3:
		return command.ErrSubcommandSyntax(c.Args)
	case !command.IsFlushMode(c.Args[2:]):
		return errors.New("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.Engine.Lua.FlushFunctions()
	c.Record(c.Args...)
	return c.ReplyOK()
}

func functionDump(c call) error {
	var sources [][]byte
	for _, source := range c.Engine.StoredLibraries() {
		sources = append(sources, []byte(source))
	}
	c.Reply.Bulk(new(rdb.Encoder).AppendFunctionDump(nil, sources))
	return nil
}

func functionList(c call) error {
	libraries := c.Engine.Lua.Functions.List()
	withCode, filtered := false, false
	for i := 2; i < len(c.Args); i++ {
		switch {
		case !withCode && command.IsWord(c.Args[i], "withcode"):
			withCode = true
		case filtered || !command.IsWord(c.Args[i], "libraryname"):
			return fmt.Errorf("ERR Unknown argument %s", command.Clip(c.Args[i], command.MaxQuoted))
		case i+1 == len(c.Args):
			return errors.New("ERR library name argument was not given")
		default:
			i, filtered = i+1, true
			pattern := bytes.ToLower(c.Args[i])
			libraries = slices.DeleteFunc(libraries, func(l *scripting.Library) bool {
				return !glob.Match(pattern, []byte(strings.ToLower(l.Name)))
			})
		}
	}

	c.Reply.Array(len(libraries))
	for _, library := range libraries {
		m := command.BeginMap(c.Reply)
		m.Text("library_name", library.Name)
		m.Text("engine", "LUA")
		m.Key("functions").Array(len(library.Functions))
		for _, function := range library.Functions {
			c.replyFunction(function)
		}
		if withCode {
			m.Text("library_code", library.Code)
		}
		m.End()
	}
	return nil
}

func (c call) replyFunction(function *scripting.Function) {
	m := command.BeginMap(c.Reply)
	m.Text("name", function.Name)
	if description := m.Key("description"); function.Description != nil {
		description.BulkString(*function.Description)
	} else {
		description.Null()
	}
	flags := function.Flags.Names()
	m.Key("flags").Set(len(flags))
	for _, flag := range flags {
		c.Reply.Status(flag)
	}
	m.End()
}

func functionStats(c call) error {
	stats := command.BeginMap(c.Reply)
	stats.Key("running_script")
	c.replySlowestFunction()

	libraries, functions := c.Engine.Lua.Functions.Count()
	stats.Key("engines").Map(1)
	c.Reply.BulkString("LUA")
	counts := command.BeginMap(c.Reply)
	counts.Key("libraries_count").Int(int64(libraries))
	counts.Key("functions_count").Int(int64(functions))
	counts.End()
	stats.End()
	return nil
}

func (c call) replySlowestFunction() {
	name, request, started := c.Engine.SlowestFunction()
	if request == nil {
		c.Reply.Null()
		return
	}
	m := command.BeginMap(c.Reply)
	m.Text("name", name)
	command.WriteTexts(m.Key("command"), c.Reply.Array, request)
	m.Key("duration_ms").Int(c.Engine.Clock.Now().Sub(started).Milliseconds())
	m.End()
}
