package command

import (
	"errors"
	"sync"
	"sync/atomic"

	"moonbase/scripting"
	"moonbase/server/config"
)

func init() {
	register("scripting", &Command{Name: "script", Arity: -2, Since: "2.6.0", Summary: "Manages the script cache.", Subcommands: []*Command{
		{Name: "load", Arity: 3, Flags: NoScript | Stale, Since: "2.6.0",
			Syntax: "script", Summary: "Caches a script and returns its SHA-1.", Run: scriptLoad},
		{Name: "exists", Arity: -3, Flags: NoScript, Since: "2.6.0",
			Syntax: "sha1 [sha1 ...]", Summary: "Tells which scripts are cached.", Run: scriptExists},
		{Name: "flush", Arity: -2, Flags: NoScript, Since: "2.6.0",
			Syntax: "[ASYNC|SYNC]", Summary: "Empties the script cache.", Run: scriptFlush},
		{Name: "kill", Arity: 2, Flags: NoScript | AllowBusy, Since: "2.6.0",
			Summary: "Stops and undoes every script that has run past busy-reply-threshold.", Run: scriptKill},
		{Name: "debug", Arity: 3, Flags: NoScript, Since: "3.2.0",
			Syntax: "<YES|SYNC|NO>", Summary: "Accepts only NO, as there is no Lua debugger.", Run: scriptDebug},
	}})
	registerInfo("Memory", writeScriptMemory)
	registerInfo("Stats", func(e *Engine, r *report) {
		r.field("scripts_waiting", e.scripts.slots.waiting())
		r.field("evicted_scripts", e.scripts.runtime.Scripts.Stats().Evicted-e.scripts.evictedBefore.Load())
	})
	registerStatReset(func(e *Engine) { e.scripts.evictedBefore.Store(e.scripts.runtime.Scripts.Stats().Evicted) })
}

// scripts is the engine's Lua runtime, and its runs that are past the threshold.
type scripts struct {
	runtime *scripting.Runtime
	// evictedBefore is the cache's count at the last CONFIG RESETSTAT.
	evictedBefore atomic.Int64

	slots longRunSlots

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

func writeScriptMemory(e *Engine, r *report) {
	runtime := e.scripts.runtime
	cache := runtime.Scripts.Stats()
	libraries, functions := runtime.Functions.Count()
	var libraryBytes int64
	for _, library := range runtime.Functions.List() {
		libraryBytes += int64(len(library.Code))
	}
	r.bytes("used_memory_lua", runtime.LargeRunBytes())
	r.field("used_memory_scripts_eval", cache.Bytes)
	r.field("number_of_cached_scripts", cache.Scripts)
	r.field("number_of_functions", functions)
	r.field("number_of_libraries", libraries)
	r.field("used_memory_functions", libraryBytes)
	r.bytes("used_memory_scripts", cache.Bytes+libraryBytes)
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
	err := errors.New("NOTBUSY No scripts in execution right now.")
	for r := range s.slow {
		if r.fate.CompareAndSwap(runUndoable, runKilled) || r.fate.Load() == runKilled {
			err = nil
		} else if err != nil {
			err = errors.New("UNKILLABLE The script has written more than script-undo-limit lets it take back. Wait for it to end, or use SHUTDOWN NOSAVE.")
		}
	}
	if err != nil {
		return err
	}
	return c.replyOK()
}

func scriptDebug(c *Call) error {
	switch mode := c.args[2]; {
	case is(mode, "no"):
		return c.replyOK()
	case is(mode, "yes"), is(mode, "sync"):
		return errors.New("ERR Moonbase has no Lua debugger. Use redis.log, or try the script with '#!lua flags=rollback' and end it with an error.")
	}
	return errors.New("ERR Use SCRIPT DEBUG YES/SYNC/NO")
}
