package moduletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"moonbase/scripting/lua/stdlib"
	"moonbase/scripting/lua/vm"
)

// chunkName stands for the file in Lua's messages, which would shorten a long path.
const chunkName = "test"

// runner is the Lua state of one file of tests.
type runner struct {
	*vm.State
	file  File
	limit time.Duration
	tools *vm.Table // What each test receives.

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
	r := &runner{State: vm.New(), file: file, limit: limit}
	r.Poll = r.overdue
	stdlib.Open(r.State)
	r.SetGlobal("test", r.NewFunction(r.declare))
	r.SetGlobal("print", r.NewFunction(printValues))
	r.SetGlobal("redis", r.NewLibrary(vm.Library{"call": r.call, "pcall": r.pcall, "now": r.now}))
	r.tools = r.NewLibrary(vm.Library{"equal": r.equal, "refused": r.refused, "advance": r.advance, "start": r.start})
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

func (r *runner) overdue() error {
	if r.deadline.Err() == nil {
		return nil
	}
	return fmt.Errorf("%sthe test ran for more than %v", cmp.Or(r.Where(0), r.Where(1)), r.limit)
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
	message := err.Error()
	if raised, ok := errors.AsType[*vm.Error](err); ok && !strings.HasPrefix(message, chunkName+":") {
		if table, ok := raised.Value.(*vm.Table); ok && !vm.IsNil(vm.GetField(table, "err")) {
			message = vm.GetField(table, "err").String()
		}
		message = fmt.Sprintf("%s:%d: %s", chunkName, max(raised.Line, 1), message)
	}
	return r.file.locate(message)
}
