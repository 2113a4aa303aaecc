// Package scripting runs Lua for the server: EVAL scripts, Function libraries
// and the commands of modules.
//
// Look a script up in Runtime.Scripts, or a function in Runtime.Functions, and
// call its Run method with a Host. Runs may go on in parallel, each in a pooled
// Lua state. A run either writes exactly one value to its reply and returns an
// Outcome, or writes nothing and returns an error: the Host's own, or ErrMemory.
// After an error it has left no trace in the Runtime, and may be run again.
package scripting

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"

	"moonbase/scripting/lua/codec"
	"moonbase/scripting/lua/vm"
)

// DefaultMemoryLimit is the memory that one run may use, in bytes.
const DefaultMemoryLimit = vm.DefaultMemoryLimit

// Options configure a Runtime.
type Options struct {
	// Logger receives redis.log. It is slog.Default() if nil.
	Logger *slog.Logger
	// RedisVersion is redis.REDIS_VERSION, such as "8.8.0".
	RedisVersion string
	// Limits are the errors with which a Host stops a run that has gone too far. A module
	// that meets one, or ErrMemory, returns it in a *Failure.
	Limits []error
}

// Runtime is all the Lua of one server. It is safe for concurrent use.
type Runtime struct {
	Scripts   ScriptCache
	Functions Registry

	options     Options
	memoryLimit atomic.Int64
	largeRuns   atomic.Int64
	pools       [dialectCount]sync.Pool // Of *state.
	settings    [dialectCount]codec.Settings
}

// NewRuntime returns a Runtime with no scripts or libraries.
func NewRuntime(options Options) *Runtime {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	r := &Runtime{options: options}
	r.Scripts.runtime = r
	r.Functions.current.Store(&catalog{libraries: map[string]*Library{}, functions: map[string]*Function{}})
	r.SetMemoryLimit(DefaultMemoryLimit)
	return r
}

// SetMemoryLimit sets the bytes that each later run may use.
func (r *Runtime) SetMemoryLimit(bytes int64) { r.memoryLimit.Store(bytes) }

// LargeRunBytes is the memory of the large runs under way, as last measured.
func (r *Runtime) LargeRunBytes() int64 { return r.largeRuns.Load() }
