package scripting

import (
	"time"

	"moonbase/datatypes/resp"
)

// LoadTimeout is how long FUNCTION LOAD lets a library's top level run.
const LoadTimeout = 500 * time.Millisecond

// Library is a compiled Redis Function library. Its fields do not change once
// it is in a Registry.
type Library struct {
	Name string
	Code string // The whole source, with its first line.
	// Path is the file that owns the library, or empty after FUNCTION LOAD.
	Path      string
	Functions []*Function // In order of registration.
	// KeepsState is set when a call may change the library's top-level locals.
	// Such a library has one Lua state, and its calls cannot be run again: the
	// caller must lock everything first.
	KeepsState bool
}

// Function is what FCALL calls.
type Function struct {
	Name        string
	Description *string // Nil if none was given.
	Flags       Flags
	Library     *Library
}

// CompileLibrary compiles code and runs its top level, for at most timeout
// unless that is zero. It does not register the library. An error is worded as a reply.
func (r *Runtime) CompileLibrary(code string, timeout time.Duration) (*Library, error) {
	if _, _, err := parseLibraryShebang(code); err != nil {
		return nil, err
	}
	return nil, errNoVM
}

// Run calls the function with its keys and arguments. It keeps neither.
func (f *Function) Run(host Host, keys, args [][]byte, reply resp.Reply) (Outcome, error) {
	return Outcome{}, errNoVM
}
