package engine

import (
	"bytes"
	"errors"

	"moonbase/datatypes/keyspace"
	"moonbase/scripting"
	"moonbase/server/command"
)

func evalCommands() []*command.Spec {
	const (
		script   = command.NoScript | command.Stale | command.SkipMonitor | command.DynamicKeys
		withKeys = "numkeys [key [key ...]] [arg [arg ...]]"
	)
	anyUse, reading := command.Keys(command.CountedKeys(2, command.RW|command.Access|command.Update)), command.Keys(command.CountedKeys(2, command.RO|command.Access))
	return command.Group("scripting", []*command.Spec{
		{Name: "eval", Arity: -3, Flags: script | command.MayReplicate, Keys: anyUse, Since: "2.6.0",
			Syntax: "script " + withKeys, Summary: "Runs a Lua script atomically.", Run: Handler(evalCommand)},
		{Name: "eval_ro", Arity: -3, Flags: script | command.ReadOnly, Keys: reading, Since: "7.0.0",
			Syntax: "script " + withKeys, Summary: "Runs a Lua script that may not write.", Run: Handler(evalCommand)},
		{Name: "evalsha", Arity: -3, Flags: script | command.MayReplicate, Keys: anyUse, Since: "2.6.0",
			Syntax: "sha1 " + withKeys, Summary: "Runs a cached script by its SHA-1.", Run: Handler(evalshaCommand)},
		{Name: "evalsha_ro", Arity: -3, Flags: script | command.ReadOnly, Keys: reading, Since: "7.0.0",
			Syntax: "sha1 " + withKeys, Summary: "Runs a cached script that may not write.", Run: Handler(evalshaCommand)},
		{Name: "fcall", Arity: -3, Flags: script | command.MayReplicate, Keys: anyUse, Since: "7.0.0",
			Syntax: "function " + withKeys, Summary: "Calls a library's function atomically.", Run: Handler(fcallCommand)},
		{Name: "fcall_ro", Arity: -3, Flags: script | command.ReadOnly, Keys: reading, Since: "7.0.0",
			Syntax: "function " + withKeys, Summary: "Calls a function that may not write.", Run: Handler(fcallCommand)},
	})
}

// maxPrefetchedKeys is how many of a script's keys stay in the cache until it needs them.
const maxPrefetchedKeys = 256

// scriptArgs splits what follows numkeys, and readies the keys.
func (c *Call) scriptArgs() (keys, args [][]byte, err error) {
	count, err := command.ParseInt(c.Args[2])
	rest := c.Args[3:]
	switch {
	case err != nil:
		return nil, nil, err
	case count > int64(len(rest)):
		return nil, nil, errors.New("ERR Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, errors.New("ERR Number of keys can't be negative")
	}
	keys = rest[:count]
	for i := 0; i < min(len(keys), maxPrefetchedKeys); i += keyspace.MaxPrefetch {
		c.DB.PrefetchLocked(keys, i, 1)
	}
	return keys, rest[count:], nil
}

func evalCommand(c *Call) error {
	keys, args, err := c.scriptArgs()
	if err != nil {
		return err
	}
	script, err := c.Engine.Lua.Scripts.Eval(c.Args[1])
	if err != nil {
		return err
	}
	return c.runScript(script, keys, args)
}

func evalshaCommand(c *Call) error {
	keys, args, err := c.scriptArgs()
	if err != nil {
		return err
	}
	script := c.Engine.Lua.Scripts.Lookup(c.Args[1])
	if script == nil {
		return errors.New("NOSCRIPT No matching script. Please use EVAL.")
	}
	return c.runScript(script, keys, args)
}

func (c *Call) runScript(script *scripting.Script, keys, args [][]byte) error {
	flags := script.Flags
	if script.Shebang {
		if err := c.admitDeclared(flags); err != nil {
			return err
		}
	} else if flags |= scripting.AllowCrossSlotKeys; c.Spec.Has(command.ReadOnly) {
		flags |= scripting.NoWrites
	}
	_, err := c.runLua(script, flags, func(host scripting.Host) (scripting.Outcome, error) {
		return script.Run(host, keys, args, c.Reply)
	})
	return err
}

func fcallCommand(c *Call) error {
	function, err := c.findFunction()
	if err != nil {
		return err
	}
	keys, args, err := c.scriptArgs()
	if errors.Is(err, command.ErrNotInteger) {
		return errors.New("ERR Bad number of keys provided")
	} else if err != nil {
		return err
	}
	if err := c.admitDeclared(function.Flags); err != nil {
		return err
	}
	_, err = c.runLua(function, function.Flags, func(host scripting.Host) (scripting.Outcome, error) {
		c.run.function, c.run.lockless = function, len(keys) == 0 && !c.tx.HoldsAll()
		return function.Run(host, keys, args, c.Reply)
	})
	return err
}

// findFunction looks up FCALL's function. If its library keeps state, the call
// takes every lock, after which nothing can make it run again.
func (c *Call) findFunction() (*scripting.Function, error) {
	registry, name := &c.Engine.Lua.Functions, c.Args[1]
	function := registry.Function(name)
	if function == nil { // Any lock waits out a transaction that deletes a library and loads it again.
		if err := c.tx.Extend(name); err != nil {
			return nil, err
		}
		function = registry.Function(name)
	}
	if function != nil && function.Library.KeepsState {
		if err := c.LockEverything(); err != nil {
			return nil, err
		}
		function = registry.Function(name)
	}
	if function == nil {
		return nil, errors.New("ERR Function not found")
	}
	return function, nil
}

// requestFlags are the flags of cmd, with what the script or function that it
// would run declares about itself.
func (e *Engine) requestFlags(cmd *command.Spec, args [][]byte) command.Flags {
	lua := e.Lua
	var script *scripting.Script
	switch cmd.Name {
	case "fcall", "fcall_ro":
		if function := lua.Functions.Function(args[1]); function != nil {
			return withDeclared(cmd.Flags, function.Flags)
		}
	case "evalsha", "evalsha_ro":
		script = lua.Scripts.Lookup(args[1])
	case "eval", "eval_ro":
		if bytes.HasPrefix(args[1], []byte("#!")) {
			script, _ = lua.Scripts.Eval(args[1]) // The handler reports a fault.
		}
	}
	if script == nil || !script.Shebang {
		return cmd.Flags &^ command.Stale
	}
	return withDeclared(cmd.Flags, script.Flags)
}

func withDeclared(flags command.Flags, declared scripting.Flags) command.Flags {
	flags &^= command.MayReplicate | command.Stale
	if !declared.Has(scripting.NoWrites) {
		flags |= command.Write
		if !declared.Has(scripting.AllowOOM) {
			flags |= command.DenyOOM
		}
	}
	if declared.Has(scripting.AllowStale) {
		flags |= command.Stale
	}
	return flags
}
