package command

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moonbase/datatypes/glob"
	"moonbase/persistence/rdb"
	"moonbase/scripting"
)

func init() {
	// A change takes every lock, since a snapshot reads the libraries at its cut.
	// Those that compile do so first, and then extend their transaction.
	const removes, compiles = NoScript | Write | LocksAll, NoScript | Write | DenyOOM | Extends
	register("scripting", &Command{Name: "function", Arity: -2, Since: "7.0.0", Summary: "Manages Function libraries.", Subcommands: []*Command{
		{Name: "load", Arity: -3, Flags: compiles, Since: "7.0.0",
			Syntax: "[REPLACE] function-code", Summary: "Adds a library.", Run: functionLoad},
		{Name: "delete", Arity: 3, Flags: removes, Since: "7.0.0",
			Syntax: "library-name", Summary: "Removes a library and its functions.", Run: functionDelete},
		{Name: "flush", Arity: -2, Flags: removes, Since: "7.0.0",
			Syntax: "[ASYNC|SYNC]", Summary: "Removes every library that does not come from the modules folder.", Run: functionFlush},
		{Name: "list", Arity: -2, Flags: NoScript, Since: "7.0.0",
			Syntax: "[LIBRARYNAME library-name-pattern] [WITHCODE]", Summary: "Describes the libraries and their functions.", Run: functionList},
		{Name: "dump", Arity: 2, Flags: NoScript, Since: "7.0.0",
			Summary: "Returns the libraries as a payload for FUNCTION RESTORE.", Run: functionDump},
		{Name: "restore", Arity: -3, Flags: compiles, Since: "7.0.0",
			Syntax: "serialized-value [FLUSH|APPEND|REPLACE]", Summary: "Adds the libraries of a FUNCTION DUMP.", Run: functionRestore},
		{Name: "stats", Arity: 2, Flags: NoScript | AllowBusy, Since: "7.0.0",
			Summary: "Counts the libraries, and shows the function that is furthest past busy-reply-threshold.", Run: functionStats},
		{Name: "kill", Arity: 2, Flags: NoScript | AllowBusy, Since: "7.0.0",
			Summary: "Stops and undoes every script that has run past busy-reply-threshold.", Run: scriptKill},
	}})
}

func functionLoad(c *Call) error {
	last, policy := len(c.args)-1, scripting.Append
	for _, option := range c.args[2:last] {
		if !is(option, "replace") {
			return fmt.Errorf("ERR Unknown option given: %s", clip(option, maxQuoted))
		}
		policy = scripting.Replace
	}
	libraries, err := c.addLibraries(policy, c.args[last:])
	if err != nil {
		return err
	}
	c.reply.BulkString(libraries[0].Name)
	return nil
}

func functionRestore(c *Call) error {
	policy := scripting.Append
	switch options := c.args[3:]; {
	case len(options) > 1:
		return errSubcommandSyntax(c.args)
	case len(options) == 0 || is(options[0], "append"):
	case is(options[0], "replace"):
		policy = scripting.Replace
	case is(options[0], "flush"):
		policy = scripting.Flush
	default:
		return errors.New("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.ReadFunctionDump(c.args[2], rdb.Options{})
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
	return c.replyOK()
}

// addLibraries registers all of sources or none, and journals the request. Their
// top levels run before it takes every lock, and not again if it has to restart for that.
func (c *Call) addLibraries(policy scripting.Policy, sources [][]byte) ([]*scripting.Library, error) {
	runtime, libraries := c.engine.scripts.runtime, c.compiled
	c.compiled = nil
	if !slices.EqualFunc(libraries, sources, func(l *scripting.Library, source []byte) bool { return l.Code == string(source) }) {
		timeout := scripting.LoadTimeout
		if c.tx.Replaying { // It has loaded once, and a busy machine must not lose it now.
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
	if err := c.lockEverything(); err != nil {
		c.compiled = libraries
		return nil, err
	}
	if err := runtime.Functions.Add(policy, libraries...); err != nil {
		return nil, err
	}
	c.record(c.args...)
	return libraries, nil
}

func functionDelete(c *Call) error {
	if err := c.engine.scripts.runtime.Functions.Delete(string(c.args[2])); err != nil {
		return err
	}
	c.record(c.args...)
	return c.replyOK()
}

func functionFlush(c *Call) error {
	switch {
	case len(c.args) > 3:
		return errSubcommandSyntax(c.args)
	case !isFlushMode(c.args[2:]):
		return errors.New("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.engine.scripts.runtime.FlushFunctions()
	c.record(c.args...)
	return c.replyOK()
}

func functionDump(c *Call) error {
	var sources [][]byte
	for _, source := range c.engine.storedLibraries() {
		sources = append(sources, []byte(source))
	}
	c.reply.Bulk(new(rdb.Encoder).AppendFunctionDump(nil, sources))
	return nil
}

func functionList(c *Call) error {
	libraries := c.engine.scripts.runtime.Functions.List()
	withCode, filtered := false, false
	for i := 2; i < len(c.args); i++ {
		switch {
		case !withCode && is(c.args[i], "withcode"):
			withCode = true
		case filtered || !is(c.args[i], "libraryname"):
			return fmt.Errorf("ERR Unknown argument %s", clip(c.args[i], maxQuoted))
		case i+1 == len(c.args):
			return errors.New("ERR library name argument was not given")
		default:
			i, filtered = i+1, true
			pattern := bytes.ToLower(c.args[i])
			libraries = slices.DeleteFunc(libraries, func(l *scripting.Library) bool {
				return !glob.Match(pattern, []byte(strings.ToLower(l.Name)))
			})
		}
	}

	c.reply.Array(len(libraries))
	for _, library := range libraries {
		m := beginMap(c.reply)
		m.text("library_name", library.Name)
		m.text("engine", "LUA")
		m.key("functions").Array(len(library.Functions))
		for _, function := range library.Functions {
			c.replyFunction(function)
		}
		if withCode {
			m.text("library_code", library.Code)
		}
		m.end()
	}
	return nil
}

func (c *Call) replyFunction(function *scripting.Function) {
	m := beginMap(c.reply)
	m.text("name", function.Name)
	if description := m.key("description"); function.Description != nil {
		description.BulkString(*function.Description)
	} else {
		description.Null()
	}
	flags := function.Flags.Names()
	m.key("flags").Set(len(flags))
	for _, flag := range flags {
		c.reply.Status(flag)
	}
	m.end()
}

func functionStats(c *Call) error {
	stats := beginMap(c.reply)
	stats.key("running_script")
	c.replySlowestFunction()

	libraries, functions := c.engine.scripts.runtime.Functions.Count()
	stats.key("engines").Map(1)
	c.reply.BulkString("LUA")
	counts := beginMap(c.reply)
	counts.key("libraries_count").Int(int64(libraries))
	counts.key("functions_count").Int(int64(functions))
	counts.end()
	stats.end()
	return nil
}

func (c *Call) replySlowestFunction() {
	s := &c.engine.scripts
	s.mu.Lock() // A run keeps its arguments until it has left the list.
	defer s.mu.Unlock()
	var slowest *run
	for r := range s.slow {
		if r.function != nil && (slowest == nil || r.started.Before(slowest.started)) {
			slowest = r
		}
	}
	if slowest == nil {
		c.reply.Null()
		return
	}
	m := beginMap(c.reply)
	m.text("name", slowest.function.Name)
	m.key("command").Array(len(slowest.call.args))
	for _, arg := range slowest.call.args {
		c.reply.Bulk(arg)
	}
	m.key("duration_ms").Int(c.engine.clock.Now().Sub(slowest.started).Milliseconds())
	m.end()
}

// openStorageBesideModules loads the stored data with the libraries of the modules
// folder set aside, since the log may load and later delete one of the same name.
func (e *Engine) openStorageBesideModules() error {
	putBack := e.scripts.runtime.Functions.SetFilesAside()
	if err := e.openStorage(); err != nil {
		return err
	}
	if err := putBack(); err != nil {
		e.storage.finalSave.Store(new(false))
		return errors.Join(err, e.closeStorage())
	}
	return nil
}
