package command

import (
	"errors"
	"fmt"
)

// An error's text is the reply, so it starts with a code. These are the ones
// that several families share, in Redis's words.
var (
	errSyntax      = errors.New("ERR syntax error")
	errNotInteger  = errors.New("ERR value is not an integer or out of range")
	errNotFloat    = errors.New("ERR value is not a valid float")
	errNotPositive = errors.New("ERR value is out of range, must be positive")
	errOverflow    = errors.New("ERR increment or decrement would overflow")
	errNoSuchKey   = errors.New("ERR no such key")
	errDBIndex     = errors.New("ERR DB index is out of range")
)

// maxQuoted is how much of a client's text an error repeats.
const maxQuoted = 128

func clip(b []byte, size int) []byte { return b[:min(len(b), size)] }

func errArity(cmd *Command) error {
	return fmt.Errorf("ERR wrong number of arguments for '%s' command", cmd.Name)
}

func errExpireTime(cmd *Command) error {
	return fmt.Errorf("ERR invalid expire time in '%s' command", cmd.Name)
}

func errUnknownCommand(args [][]byte) error {
	args = redactedUnknown(args)
	name := clip(args[0], maxQuoted)
	if len(args) == 1 {
		return fmt.Errorf("ERR unknown command '%s'", name)
	}
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) >= maxQuoted {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", clip(arg, maxQuoted-len(quoted)))
	}
	return fmt.Errorf("ERR unknown command '%s', with args beginning with: %s", name, quoted)
}
