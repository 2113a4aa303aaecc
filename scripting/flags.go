package scripting

import (
	"errors"
	"fmt"
	"strings"

	"moonbase/datatypes/resp"
)

// Flags are what a script, function or module command declares about itself.
// The server enforces them.
type Flags uint8

// The flags, in the order of flagNames.
const (
	NoWrites Flags = 1 << iota
	AllowOOM
	AllowStale
	NoCluster
	AllowCrossSlotKeys
	// Rollback asks that a run which fails leave nothing behind.
	Rollback
	// KeepOnError asks that no error undo a module command's writes.
	KeepOnError
)

var flagNames = [...]string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys", "rollback", "keep-on-error"}

// Has reports whether flag is set.
func (f Flags) Has(flag Flags) bool { return f&flag != 0 }

// Names lists the flags that are set, in the order of FUNCTION LIST.
func (f Flags) Names() []string {
	var names []string
	for bit, name := range flagNames {
		if f.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

// FlagNamed returns the flag of a script or function with this lower-case name, or zero.
func FlagNamed(name string) Flags { return CommandFlagNamed(name) &^ KeepOnError }

// CommandFlagNamed is FlagNamed for a module command.
func CommandFlagNamed(name string) Flags {
	for bit, known := range flagNames {
		if name == known {
			return 1 << bit
		}
	}
	return 0
}

// cutShebang splits the first line of source into words: none if a quote is not
// closed. The code that follows starts with the line break, so that its line
// numbers stay true.
func cutShebang(source string) (words []string, code string, ok bool) {
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return nil, "", false
	}
	if parts, balanced := resp.SplitArgs(nil, []byte(source[:end])); balanced {
		for _, part := range parts {
			words = append(words, string(part))
		}
	}
	return words, source[end:], true
}

// parseScriptShebang reads the "#!lua flags=a,b" line that source starts with.
func parseScriptShebang(source string) (flags Flags, code string, err error) {
	words, code, ok := cutShebang(source)
	if !ok {
		return 0, "", errors.New("ERR Invalid script shebang")
	}
	if len(words) == 0 {
		return 0, "", errors.New("ERR Invalid engine in script shebang")
	}
	if words[0] != "#!lua" {
		return 0, "", fmt.Errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, word := range words[1:] {
		list, ok := strings.CutPrefix(word, "flags=")
		if !ok {
			return 0, "", fmt.Errorf("ERR Unknown lua shebang option: %s", word)
		}
		if list == "" {
			continue
		}
		for name := range strings.SplitSeq(list, ",") {
			flag := FlagNamed(name)
			if flag == 0 {
				return 0, "", fmt.Errorf("ERR Unexpected flag in script shebang: %s", name)
			}
			flags |= flag
		}
	}
	return flags, code, nil
}

// parseLibraryShebang reads the "#!lua name=lib" line of a Function library.
func parseLibraryShebang(source string) (name, code string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return "", "", errors.New("ERR Missing library metadata")
	}
	words, code, ok := cutShebang(source)
	if !ok || len(words) == 0 {
		return "", "", errors.New("ERR Invalid library metadata")
	}
	named := false
	for _, word := range words[1:] {
		key, value, ok := strings.Cut(word, "=")
		if !ok || !strings.EqualFold(key, "name") {
			return "", "", fmt.Errorf("ERR Invalid metadata value given: %s", word)
		}
		if named {
			return "", "", errors.New("ERR Invalid metadata value, name argument was given multiple times")
		}
		name, named = value, true
	}
	switch engine := words[0][len("#!"):]; {
	case !named:
		return "", "", errors.New("ERR Library name was not given")
	case !isLibraryName(name):
		return "", "", errors.New("ERR Library " + nameRule)
	case !strings.EqualFold(engine, "lua"):
		return "", "", fmt.Errorf("ERR Engine '%s' not found", engine)
	}
	return name, code, nil
}

const nameRule = "names can only contain letters, numbers, or underscores(_) and must be at least one character long"

// isLibraryName reports whether name suits a library or one of its functions.
func isLibraryName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}
