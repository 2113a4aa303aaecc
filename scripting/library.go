package scripting

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// LoadTimeout is how long FUNCTION LOAD lets a library's top level run.
const LoadTimeout = 500 * time.Millisecond

// Library is a compiled Redis Function library. Its fields do not change.
type Library struct {
	Name string
	Code string // The whole source, with its first line. It is empty for a deployed library.
	// Path is the file that owns the library, or empty after FUNCTION LOAD.
	Path      string
	Functions []*Function // In order of registration.
	// KeepsState is set when a call may change the library's top-level locals.
	// Such a library has one Lua state, and its calls cannot be run again: the
	// caller must lock everything first.
	KeepsState bool

	mu  sync.Mutex
	own *state // Made by the first call, if KeepsState.
}

// Function is what FCALL calls.
type Function struct {
	Name        string
	Description *string // Nil if none was given.
	Flags       Flags
	Library     *Library
	Line        int // Where the library registers it.

	entry entry
}

// CompileLibrary compiles code and runs its top level, for at most timeout
// unless that is zero. It does not register the library. An error is worded as a reply.
func (r *Runtime) CompileLibrary(code string, timeout time.Duration) (*Library, error) {
	return r.compileLibrary(sourceFile{chunk: "user_function"}, code, timeout, func(s *state, err error) error {
		if raised, ok := errors.AsType[*vm.Error](err); ok {
			text, _ := s.errorText(raised.Value)
			return errors.New("ERR Error registering functions: " + text)
		}
		switch {
		case s == nil:
			return fmt.Errorf("ERR Error compiling function: %w", err)
		case errors.As(err, new(timeoutError)):
			return errors.New("ERR Error registering functions: ERR FUNCTION LOAD timeout")
		}
		return fmt.Errorf("ERR Error registering functions: ERR %w", err)
	})
}

// CompileLibraryFile is CompileLibrary for a file in the modules folder. Its
// error is a *LoadError.
func (r *Runtime) CompileLibraryFile(path, code string, timeout time.Duration) (*Library, error) {
	files := sourceFiles{{chunk: filepath.Base(path), path: path}}
	library, err := r.compileLibrary(files[0], code, timeout, func(s *state, err error) error { return files.explain(s, err) })
	if err != nil && !errors.As(err, new(*LoadError)) {
		err = &LoadError{File: path, Line: 1, Cause: strings.TrimPrefix(err.Error(), "ERR ")}
	}
	return library, err
}

// compileLibrary has explain word an error from Lua. The state is nil for one from the compiler.
func (r *Runtime) compileLibrary(file sourceFile, source string, timeout time.Duration, explain func(*state, error) error) (*Library, error) {
	name, code, err := parseLibraryShebang(source)
	if err != nil {
		return nil, err
	}
	u, err := newUnit(code, file.chunk)
	if err != nil {
		return nil, explain(nil, err)
	}
	u.slots = map[string]int{}
	library := &Library{Name: name, Code: source, Path: file.path}

	s := r.newState(libraryDialect)
	s.hideStandardGlobals()
	s.begin(nil)
	l := &loading{unit: u, first: true, files: sourceFiles{file}, library: library}
	l.setTimeout(timeout)
	if err := s.runTopLevel(l); err != nil {
		return nil, explain(s, err)
	}
	if len(library.Functions) == 0 {
		return nil, errors.New("ERR No functions registered")
	}
	library.KeepsState = s.KeepsState(l.entries...)
	return library, nil
}

// hideStandardGlobals leaves s with only what Redis shows a library as it
// loads. A top level that passes there gives the same result in every state.
func (s *state) hideStandardGlobals() {
	for name := range s.Pairs(s.Globals()) {
		s.SetVariable(name.String(), vm.Nil)
	}
}

func (s *state) openLibraryAPI() {
	s.loadAPI = s.newBasicAPI(s.Metatable(s.Globals())) // A missing field is an error, as a missing global is.
	s.Define(s.loadAPI, "register_function", s.NewFunction(s.registerFunction))
	s.setAPI(s.runAPI)
}

func (s *state) setAPI(api *vm.Table) {
	for _, name := range apiNames {
		s.SetVariable(name, api)
	}
}

// Run calls the function with its keys and arguments. It keeps neither.
func (f *Function) Run(host Host, keys, args [][]byte, reply resp.Reply) (Outcome, error) {
	pushArgs := func(s *state) int {
		s.Push(s.Fill(s.NewTable(0, 0), keys))
		s.Push(s.Fill(s.NewTable(0, 0), args))
		return 2
	}
	library := f.Library
	if !library.KeepsState {
		return f.entry.run(libraryDialect, nil, host, reply, pushArgs)
	}

	library.mu.Lock()
	defer library.mu.Unlock()
	if library.own == nil {
		library.own = f.entry.runtime.newState(libraryDialect)
	}
	return f.entry.run(libraryDialect, library.own, host, reply, pushArgs)
}
