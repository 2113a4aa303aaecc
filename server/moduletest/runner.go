package moduletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moonbase/modules"
	"moonbase/scripting/lua/compile"
	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
	"moonbase/scripts"
	"moonbase/server/command"
)

// chunkName stands for the file in Lua's messages, which would shorten a long path.
const chunkName = "test"

// runner is the Lua state of one file of tests.
type runner struct {
	*vm.State
	file  File
	limit time.Duration
	tools *vm.Table // What each test receives.

	required   map[string]vm.Value // By file: its value, or nil while it runs.
	tests      []test
	declared   bool // The top level has ended.
	usedServer bool

	// These belong to the test that is running.
	deadline context.Context
	box      *sandbox // Nil until it is needed.
}

type test struct {
	name string
	body *vm.Function
}

// setupError ends a test whose modules do not load. It has its own files and lines.
type setupError struct{ error }

func newRunner(file File, limit time.Duration) *runner {
	r := &runner{State: vm.New(), file: file, limit: limit, required: map[string]vm.Value{}}
	r.Poll = r.overdue
	stdlib.OpenExtended(r.State, func() time.Time { return r.sandbox().clock.Now() })
	r.SetGlobal("test", r.NewFunction(r.declare))
	r.SetGlobal("require", r.NewFunction(r.require))
	r.SetGlobal("print", r.NewFunction(printValues))
	r.SetGlobal("redis", r.NewLibrary(vm.Library{"call": r.call, "pcall": r.pcall, "now": r.now}))
	r.tools = r.NewLibrary(vm.Library{"equal": r.equal, "refused": r.refused, "advance": r.advance, "start": r.start, "subscribe": r.subscribe})
	return r
}

func (r *runner) load() (*vm.Function, error) {
	code, err := os.ReadFile(r.file.Path)
	if err != nil {
		return nil, err
	}
	program, err := vm.Compile(strings.TrimPrefix(string(code), "\uFEFF"), "@"+chunkName)
	if err != nil {
		return nil, err
	}
	return r.Instantiate(program), nil
}

// require finds a file as a module's require does, or else from the folder of the test.
func (r *runner) require(*vm.State) int {
	name := r.CheckString(1)
	options := modules.Options{Dir: r.file.ModulesDir, Embedded: scripts.FS}
	file, code, err := modules.Require(options, name)
	if options.Dir = filepath.Dir(r.file.Path); err != nil {
		var besideErr error
		if file, code, besideErr = modules.Require(options, name); besideErr != nil {
			if library, builtIn := vm.GetField(r.Globals(), name).(*vm.Table); builtIn {
				return r.Return(library)
			}
			if library, builtIn := vm.GetField(r.Globals(), name).(*vm.Table); builtIn {
				return r.Return(library)
			}
			r.Errorf("cannot require %+.200q: %v", name, err)
		}
	}
	if v, seen := r.required[file]; seen && v == nil {
		r.Errorf("cannot require %+q: it is still loading, or has failed", name)
	} else if !seen {
		program, err := vm.Compile(code, "@"+file)
		if err != nil {
			r.Errorf("%v", err)
		}
		r.required[file] = nil
		if r.required[file] = r.Call1(r.Instantiate(program), r.Arg(1)); vm.IsNil(r.required[file]) {
			r.required[file] = vm.True
		}
	}
	return r.Return(r.required[file])
}

func (r *runner) declare(*vm.State) int {
	if r.declared {
		r.Errorf("a test cannot be declared inside another")
	}
	r.tests = append(r.tests, test{r.CheckString(1), r.CheckFunction(2)})
	return 0
}

// run calls a function with a sandbox of its own.
func (r *runner) run(function *vm.Function, args ...vm.Value) error {
	var cancel func()
	r.deadline, cancel = context.WithTimeout(context.Background(), r.limit)
	defer cancel()
	r.Reset(false) // The last test may have been aborted.
	_, err := r.Run(function, args...)
	if r.box != nil {
		err = cmp.Or(err, r.box.close())
		r.box = nil
	}
	return err
}

// overdue returns an error once the test has used up its time. That names the command that was stopped, if any.
func (r *runner) overdue() error {
	if r.deadline.Err() == nil {
		return nil
	}
	err := fmt.Errorf("the test ran for more than %v", r.limit)
	if r.box != nil {
		if stopped := r.box.log.lastFailure.Load(); stopped != nil && errors.Is(stopped, command.ErrShuttingDown) {
			return fmt.Errorf("%w, and '%s' was stopped at %v", err, stopped.Name, stopped.At)
		}
	}
	return err
}

func (r *runner) sandbox() *sandbox {
	if r.box == nil {
		box, err := openSandbox(r.file.ModulesDir)
		if err != nil {
			r.Abort(setupError{err})
		}
		// Its clock stands still, so the engine would never stop an endless command by itself.
		context.AfterFunc(r.deadline, box.core.Engine.Stop)
		r.box, r.usedServer = box, true
	}
	return r.box
}

// failf raises an error at the caller's line, and names the lines that led there.
func (r *runner) failf(format string, args ...any) {
	const levels = 8
	message := fmt.Sprintf(format, args...)
	for level := 2; level < levels; level++ {
		if line, ok := strings.CutPrefix(r.Where(level), chunkName+":"); ok {
			message += ", from line " + strings.TrimSuffix(line, ": ")
		}
	}
	r.Errorf("%s", message)
}

// explain words the error that ended a test as "file:line: cause".
func (r *runner) explain(err error) error {
	if _, placed := errors.AsType[setupError](err); placed || err == nil {
		return err
	}
	if syntax, ok := errors.AsType[*compile.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", r.file.Path, syntax.Line, syntax.Message)
	}
	message := err.Error()
	_, traceback := r.AbortedAt()
	if raised, ok := errors.AsType[*vm.Error](err); ok {
		if table, ok := raised.Value.(*vm.Table); ok && !vm.IsNil(vm.GetField(table, "err")) {
			message = vm.GetField(table, "err").String()
		}
		if rest, placed := strings.CutPrefix(message, chunkName+":"); placed {
			return fmt.Errorf("%s:%s", r.file.Path, rest)
		}
		traceback = raised.Traceback
	} else if len(traceback) > 0 && traceback[0].Source != "@"+chunkName {
		message += fmt.Sprintf(", and was stopped at %v", traceback[0].Position)
	}
	line := 1
	if i := slices.IndexFunc(traceback, func(f vm.Frame) bool { return f.Source == "@"+chunkName }); i >= 0 {
		line = traceback[i].Line
	}
	return fmt.Errorf("%s:%d: %s", r.file.Path, line, message)
}
