package config

import (
	"fmt"
	"strings"
)

// SetArgs applies a command line: "[file] [--name value…]…". The options count
// as further lines of the file. As in Redis, "-" at either end reads lines from
// standard input, which come between the two.
func (c *Config) SetArgs(args []string) error {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		if err := c.Load(args[0]); err != nil {
			return err
		}
		args = args[1:]
	}
	options := args
	if last := len(args) - 1; last >= 0 && args[0] == "-" {
		options = args[1:]
	} else if last >= 0 && args[last] == "-" {
		options = args[:last]
	}
	if len(options) < len(args) {
		if err := c.loadStdin(); err != nil {
			return err
		}
	}
	return c.setOptions(options)
}

// SetDefaults applies options, given as one line, that a file and a command line can override.
func (c *Config) SetDefaults(options string) error {
	args, err := split(options)
	if err == nil {
		err = c.setOptions(args)
	}
	c.defaults = options
	for i := range c.slots {
		c.slots[i].explicit.Store(false)
	}
	return err
}

func (c *Config) setOptions(args []string) error {
	for len(args) > 0 {
		option, rest, err := nextOption(args)
		if err != nil {
			return err
		}
		if err := (&loader{config: c}).take(option.Words[0], Line{option.Place, option.Words[1:]}); err != nil {
			return err
		}
		args = rest
	}
	return nil
}

// nextOption returns the first option, with its name as the first word.
func nextOption(args []string) (option Line, rest []string, err error) {
	text, isOption := strings.CutPrefix(args[0], "--")
	// As in Redis, one argument may hold both the name and the value.
	words, err := split(text)
	if !isOption || err != nil || len(words) == 0 {
		name, _, _ := strings.Cut(args[0], " ")
		return option, nil, fmt.Errorf("unexpected argument %s: options look like --name value (see --help)", nameForError(name))
	}
	if name, value, found := strings.Cut(text, "="); found && (Lookup(name) != nil || IsModuleSetting(name)) {
		words = []string{name, value}
	}
	end := 1
	if row := Lookup(words[0]); row != nil && row.Secret && !row.Words && len(words) == 1 && len(args) > 1 {
		if next := strings.TrimPrefix(args[1], "--"); Lookup(next) == nil {
			end++ // A password may start with dashes.
		}
	}
	for end < len(args) && !strings.HasPrefix(args[end], "--") {
		end++
	}
	words = append(words, args[1:end]...)
	return Line{"command line", words}, args[end:], nil
}
