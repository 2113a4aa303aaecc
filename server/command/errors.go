package command

import (
	"bytes"
	"errors"
	"fmt"
)

// An error's text is the reply, so it starts with a code. These are the ones
// that several families share, in Redis's words.
var (
	ErrSyntax      = errors.New("ERR syntax error")
	ErrNotInteger  = errors.New("ERR value is not an integer or out of range")
	ErrNotFloat    = errors.New("ERR value is not a valid float")
	ErrNotPositive = errors.New("ERR value is out of range, must be positive")
	ErrOverflow    = errors.New("ERR increment or decrement would overflow")
	ErrNoSuchKey   = errors.New("ERR no such key")
	ErrDBIndex     = errors.New("ERR DB index is out of range")
)

// MaxQuoted is how much of a client's text an error repeats.
const MaxQuoted = 128

// Clip returns no more than the first size bytes of b.
func Clip(b []byte, size int) []byte { return b[:min(len(b), size)] }

// ErrArity refuses a request with the wrong number of arguments.
func ErrArity(cmd *Spec) error {
	return fmt.Errorf("ERR wrong number of arguments for '%s' command", cmd.Name)
}

// ErrExpireTime refuses a deadline that is out of range.
func ErrExpireTime(cmd *Spec) error {
	return fmt.Errorf("ERR invalid expire time in '%s' command", cmd.Name)
}

// UnknownCommandError is a request that no row is for. It has none of the request's secrets.
type UnknownCommandError struct{ name, quoted []byte }

func (e UnknownCommandError) Error() string {
	if e.quoted == nil {
		return fmt.Sprintf("ERR unknown command '%s'", e.name)
	}
	return fmt.Sprintf("ERR unknown command '%s', with args beginning with: %s", e.name, e.quoted)
}

// WithoutArgs names only the command.
func (e UnknownCommandError) WithoutArgs() error { return UnknownCommandError{name: e.name} }

func errUnknownCommand(args [][]byte) error {
	args = redactedUnknown(args)
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) >= MaxQuoted {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", Clip(arg, MaxQuoted-len(quoted)))
	}
	return UnknownCommandError{bytes.Clone(Clip(args[0], MaxQuoted)), quoted}
}

// ErrSubcommandSyntax is for a subcommand that has too many arguments.
func ErrSubcommandSyntax(args [][]byte) error {
	return fmt.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], bytes.ToUpper(args[0]))
}

// ErrOutOfMemory refuses a command that may add data while the server is over maxmemory.
var ErrOutOfMemory = errors.New("OOM command not allowed when used memory > 'maxmemory'.")

// Errors that cut a script or module command short.
var (
	ErrKilled       = errors.New("ERR Script killed by user with SCRIPT KILL...")
	ErrShuttingDown = errors.New("ERR Script stopped because the server is shutting down")
	ErrUndoLimit    = errors.New("ERR Script wrote more than script-undo-limit lets it take back; nothing was written")
	ErrWriteLimit   = errors.New("ERR Script wrote more than script-write-limit")
	ErrTooSlow      = errors.New("ERR Command ran past busy-reply-threshold and was undone")
)

// ErrNotInLog refuses a command that a log or a primary's stream should never hold.
var ErrNotInLog = errors.New("ERR This command has no place in a log")
