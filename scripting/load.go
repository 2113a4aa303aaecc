package scripting

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"moonbase/scripting/lua/vm"
)

// loading is one run of a library's or a module's top level. The first run
// checks and records what is registered. Each later one, in another state, only
// gathers that state's copies of the functions.
type loading struct {
	unit    *unit
	first   bool
	entries []vm.Value
	// values holds what each required file returned, and nil while it runs.
	values map[string]vm.Value

	// For the first run only.
	files    sourceFiles
	deadline time.Time // Zero for none.
	library  *Library
	module   *ModuleSource
	summary  ModuleSummary
}

// timeoutError ends a first run that passes its deadline.
type timeoutError struct{ where string }

func (e timeoutError) Error() string { return e.where + "the top level of the file ran for too long" }

func (l *loading) setTimeout(timeout time.Duration) {
	if timeout > 0 {
		l.deadline = time.Now().Add(timeout)
	}
}

func (l *loading) checkDeadline(s *state) error {
	if l.deadline.IsZero() || time.Now().Before(l.deadline) {
		return nil
	}
	return timeoutError{fmt.Sprintf("%s:%d: ", l.files[0].chunk, l.line(s))}
}

// line returns the line of the main file that is running, or that has called what is.
func (l *loading) line(s *state) int {
	const levels = 32
	for level := range levels {
		if at := l.files.locate(s.Where(level)); at != nil && at.File == l.files[0].path {
			return at.Line
		}
	}
	return 1
}

// register makes function the entry point for name, and returns its slot.
func (l *loading) register(name string, function vm.Value) int {
	slot, known := l.unit.slots[name]
	switch {
	case known:
		l.entries[slot] = function
	case l.first:
		slot = len(l.entries)
		l.unit.slots[name] = slot
		l.entries = append(l.entries, function)
	}
	return slot
}

// instantiate gives s its own entry points for u. A Lua error is valid until Reset.
func (s *state) instantiate(u *unit) ([]vm.Value, error) {
	if s.dialect == scriptDialect {
		entries := []vm.Value{s.Instantiate(u.main)}
		s.instances.add(u, entries, 0)
		return entries, nil
	}
	l := &loading{unit: u, entries: make([]vm.Value, len(u.slots))}
	if err := s.runTopLevel(l); err != nil {
		return nil, err
	}
	s.instances.add(u, l.entries, s.AllocatedBytes())
	s.Reset(false)
	return l.entries, nil
}

// runTopLevel fills l.entries. The caller resets s afterwards.
func (s *state) runTopLevel(l *loading) error {
	s.loading = l
	defer func() { s.loading = nil }()
	defer s.LeaveShared()
	if s.dialect == libraryDialect {
		s.setAPI(s.loadAPI)
		defer s.setAPI(s.runAPI)
	}
	if s.json != nil {
		s.json.BeginTopLevel()
	}
	return s.Protect(func() {
		l.summary.Returned = !vm.IsNil(s.Call1(s.Instantiate(l.unit.main)))
		if s.json != nil && l.first {
			l.unit.json = s.json.Save()
		}
		if slices.Contains(l.entries, nil) {
			s.Fail("the top level of the file must register the same names each time it runs")
		}
		if s.dialect == moduleDialect && !s.Freeze(l.entries...) {
			s.Fail("a top-level local holds a coroutine; state must live in keys")
		}
	})
}

// LoadError is why a file did not load.
type LoadError struct {
	File  string
	Line  int
	Cause string
}

// Error returns "file:line: cause", on one line.
func (e *LoadError) Error() string {
	return lineBreaks.Replace(fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause))
}

// sourceFiles are the files of one load, the main one first.
type sourceFiles []sourceFile

// sourceFile has a short name for Lua's messages, which clients see, and a path
// for the operator.
type sourceFile struct{ chunk, path string }

var positionPrefix = regexp.MustCompile(`(?s)^(.+?):(\d+): (.*)`)

// locate reads a message that starts with a position in one of the files, or returns nil.
func (files sourceFiles) locate(message string) *LoadError {
	parts := positionPrefix.FindStringSubmatch(message)
	if parts == nil {
		return nil
	}
	tail, shortened := strings.CutPrefix(parts[1], "...")
	for _, file := range files {
		if file.chunk == parts[1] || shortened && strings.HasSuffix(file.chunk, tail) {
			line, _ := strconv.Atoi(parts[2])
			return &LoadError{File: file.path, Line: line, Cause: parts[3]}
		}
	}
	return nil
}

// explain gives a position to an error from compiling, or from a first run in s.
func (files sourceFiles) explain(s *state, err error) *LoadError {
	message, where := err.Error(), ""
	if raised, ok := errors.AsType[*vm.Error](err); ok {
		message, _ = s.errorText(raised.Value)
		message = strings.TrimPrefix(message, "ERR ")
		where = fmt.Sprintf("%s:%d: ", strings.TrimPrefix(raised.Source, "@"), raised.Line)
	}
	for _, candidate := range []string{message, where + message} {
		if located := files.locate(candidate); located != nil {
			return located
		}
	}
	return &LoadError{File: files[0].path, Line: 1, Cause: message}
}
