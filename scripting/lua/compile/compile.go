// Package compile turns Lua 5.1 source into bytecode for gopher-lua's virtual
// machine. It stands in for gopher-lua's own compiler, which accepts another
// syntax and miscompiles such code as a,b=b,a.
//
// The lexer and parser build a tree with every name resolved. The generator
// emits the VM's instructions where they behave as Lua 5.1's do, and calls an
// [Operator] where they do not. It also notes each [Shortcut] past that code,
// for the fast path. Package vm calls [Chunk], and links the result to a state.
package compile

import (
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Function is the compiled form of one Lua function.
type Function struct {
	Code      []uint32
	Lines     []int        // The source line of each instruction.
	Constants []lua.LValue // With nil in TrapSlot, which linking fills.
	Children  []*Function

	Parameters, Upvalues, Registers int
	Vararg                          bool

	// HasFastPath is false once the chunk has used up its terms. There are then no Shortcuts.
	HasFastPath bool
	// Shortcuts are in the order of their code.
	Shortcuts []Shortcut
	// Terms is the size of the fast path, with those of Children: one for each part of
	// a formula, and one for every two instructions.
	Terms int
	// HasCapturedLocals means that a function inside this one uses one of its locals.
	HasCapturedLocals bool
	// Names tells which variable an instruction's operand came from.
	Names []OperandName
	// AssignsOuter means that the function, or one inside it, assigns to a local
	// declared outside it.
	AssignsOuter bool
}

// OperandName says that the instruction at PC finds in Register the "local",
// "global", "field", "upvalue" or "method" called Name.
type OperandName struct {
	PC, Register int
	Kind, Name   string
}

// Error is a fault in the source, worded as Lua 5.1 words it.
type Error struct {
	Chunk   string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.Chunk, e.Line, e.Message) }

// IndexEvent is the one copy of the constant "__index" that all chunks use.
var IndexEvent lua.LValue = lua.LString("__index")

// Chunk compiles source to its main function. Any error is an *Error. It stops
// noting shortcuts once their formulas have about maxTerms terms.
func Chunk(source, chunkName string, maxTerms int) (main *Function, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			cause.Chunk = shorten(chunkName, 80)
			err = cause
		default:
			panic(cause)
		}
	}()
	return generate(parse(source, nil), 0, &chunk{maxTerms, map[lua.LValue]lua.LValue{IndexEvent: IndexEvent}}), nil
}

func fail(line int, message string) { panic(&Error{Line: line, Message: message}) }

// DisplayName returns a chunk name as run-time errors show it.
func DisplayName(chunkName string) string { return shorten(chunkName, 60) }

// shorten drops the "=" or "@" before a name. Anything else is the source
// itself, and is quoted.
func shorten(name string, width int) string {
	name, _, _ = strings.Cut(name, "\x00")
	if rest, ok := strings.CutPrefix(name, "="); ok {
		return rest[:min(len(rest), width-1)]
	}
	if path, ok := strings.CutPrefix(name, "@"); ok {
		if room := width - 8; len(path) > room {
			return "..." + path[len(path)-room:]
		}
		return path
	}
	end := min(len(name), width-17)
	if i := strings.IndexAny(name[:end], "\r\n"); i >= 0 {
		end = i
	}
	if end < len(name) {
		return `[string "` + name[:end] + `..."]`
	}
	return `[string "` + name + `"]`
}
