package command

import (
	"errors"
	"sync"

	"moonbase/scripting"
	"moonbase/server/config"
)

func init() {
	const (
		script   = NoScript | Stale | SkipMonitor | Extends
		withKeys = "numkeys [key [key ...]] [arg [arg ...]]"
	)
	anyUse, reading := keys(countedKeys(2, RW|Access|Update)), keys(countedKeys(2, RO|Access))
	register("scripting",
		&Command{Name: "eval", Arity: -3, Flags: script | MayReplicate, Keys: anyUse, Since: "2.6.0",
			Syntax: "script " + withKeys, Summary: "Runs a Lua script atomically.", Run: evalCommand},
		&Command{Name: "eval_ro", Arity: -3, Flags: script | ReadOnly, Keys: reading, Since: "7.0.0",
			Syntax: "script " + withKeys, Summary: "Runs a Lua script that may not write.", Run: evalCommand},
		&Command{Name: "evalsha", Arity: -3, Flags: script | MayReplicate, Keys: anyUse, Since: "2.6.0",
			Syntax: "sha1 " + withKeys, Summary: "Runs a cached script by its SHA-1.", Run: evalshaCommand},
		&Command{Name: "evalsha_ro", Arity: -3, Flags: script | ReadOnly, Keys: reading, Since: "7.0.0",
			Syntax: "sha1 " + withKeys, Summary: "Runs a cached script that may not write.", Run: evalshaCommand},
		&Command{Name: "fcall", Arity: -3, Flags: script | MayReplicate, Keys: anyUse, Since: "7.0.0",
			Syntax: "function " + withKeys, Summary: "Calls a library's function atomically.", Run: fcallCommand},
		&Command{Name: "fcall_ro", Arity: -3, Flags: script | ReadOnly, Keys: reading, Since: "7.0.0",
			Syntax: "function " + withKeys, Summary: "Calls a function that may not write.", Run: fcallCommand},
		&Command{Name: "script", Arity: -2, Since: "2.6.0", Summary: "Manages the script cache.", Subcommands: []*Command{
			{Name: "load", Arity: 3, Flags: NoScript | Stale, Since: "2.6.0",
				Syntax: "script", Summary: "Caches a script and returns its SHA-1.", Run: scriptLoad},
			{Name: "exists", Arity: -3, Flags: NoScript, Since: "2.6.0",
				Syntax: "sha1 [sha1 ...]", Summary: "Tells which scripts are cached.", Run: scriptExists},
			{Name: "flush", Arity: -2, Flags: NoScript, Since: "2.6.0",
				Syntax: "[ASYNC|SYNC]", Summary: "Empties the script cache.", Run: scriptFlush},
			{Name: "kill", Arity: 2, Flags: NoScript | AllowBusy, Since: "2.6.0",
				Summary: "Stops and undoes every script that has run past busy-reply-threshold.", Run: scriptKill},
		}},
	)
}

// scripts is the engine's Lua runtime, and its runs that are past the threshold.
type scripts struct {
	runtime *scripting.Runtime

	mu   sync.Mutex
	slow map[*run]struct{}
}

func (e *Engine) openScripts() {
	runtime := scripting.NewRuntime(scripting.Options{Logger: e.log, RedisVersion: RedisVersion})
	runtime.SetMemoryLimit(config.ScriptMemoryLimit.In(e.config))
	config.ScriptMemoryLimit.Watch(e.config, func(limit int64) error {
		runtime.SetMemoryLimit(limit)
		return nil
	})
	e.scripts.runtime, e.scripts.slow = runtime, map[*run]struct{}{}
}

func (s *scripts) addSlow(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slow[r] = struct{}{}
}

func (s *scripts) removeSlow(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.slow, r)
}

// scriptArgs splits what follows numkeys.
func (c *Call) scriptArgs() (keys, args [][]byte, err error) {
	count, err := parseInt(c.args[2])
	rest := c.args[3:]
	switch {
	case err != nil:
		return nil, nil, err
	case count > int64(len(rest)):
		return nil, nil, errors.New("ERR Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, errors.New("ERR Number of keys can't be negative")
	}
	return rest[:count], rest[count:], nil
}

func evalCommand(c *Call) error {
	keys, args, err := c.scriptArgs()
	if err != nil {
		return err
	}
	script, err := c.engine.scripts.runtime.Scripts.Eval(c.args[1])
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
	script := c.engine.scripts.runtime.Scripts.Lookup(c.args[1])
	if script == nil {
		return errors.New("NOSCRIPT No matching script. Please use EVAL.")
	}
	return c.runScript(script, keys, args)
}

func (c *Call) runScript(script *scripting.Script, keys, args [][]byte) error {
	flags := script.Flags
	if c.cmd.is(ReadOnly) {
		if script.Shebang && !flags.Has(scripting.NoWrites) {
			return errors.New("ERR Can not execute a script with write flag using *_ro command.")
		}
		flags |= scripting.NoWrites
	}
	_, err := c.runLua(flags, func(host scripting.Host) (scripting.Outcome, error) {
		return script.Run(host, keys, args, c.reply)
	})
	return err
}

func fcallCommand(c *Call) error {
	function := c.engine.scripts.runtime.Functions.Function(c.args[1])
	if function == nil {
		return errors.New("ERR Function not found")
	}
	keys, args, err := c.scriptArgs()
	if errors.Is(err, errNotInteger) {
		return errors.New("ERR Bad number of keys provided")
	} else if err != nil {
		return err
	}
	if c.cmd.is(ReadOnly) && !function.Flags.Has(scripting.NoWrites) {
		return errors.New("ERR Can not execute a script with write flag using *_ro command.")
	}
	if function.Library.KeepsState { // With every lock, nothing can make it run again.
		if err := c.tx.ExtendAll(); err != nil {
			return err
		}
	}
	_, err = c.runLua(function.Flags, func(host scripting.Host) (scripting.Outcome, error) {
		c.run.function = function
		return function.Run(host, keys, args, c.reply)
	})
	return err
}

func scriptLoad(c *Call) error {
	script, err := c.engine.scripts.runtime.Scripts.Load(c.args[2])
	if err != nil {
		return err
	}
	c.reply.BulkString(script.SHA)
	return nil
}

func scriptExists(c *Call) error {
	c.reply.Array(len(c.args[2:]))
	for _, sha := range c.args[2:] {
		_ = c.replyFlag(c.engine.scripts.runtime.Scripts.Lookup(sha) != nil)
	}
	return nil
}

func scriptFlush(c *Call) error {
	if !isFlushMode(c.args[2:]) {
		return errors.New("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.engine.scripts.runtime.Scripts.Flush()
	return c.replyOK()
}

func scriptKill(c *Call) error {
	s := &c.engine.scripts
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.slow) == 0 {
		return errors.New("NOTBUSY No scripts in execution right now.")
	}
	for r := range s.slow {
		r.killed.Store(true)
	}
	return c.replyOK()
}
