package config

import (
	"fmt"
	"strings"
)

// SetArgs applies command-line options of the form "--name value…".
func (c *Config) SetArgs(args []string) error {
	for len(args) > 0 {
		name, isOption := strings.CutPrefix(args[0], "--")
		if !isOption {
			return fmt.Errorf("unexpected argument %q: options look like --name value", args[0])
		}
		end := 1
		for end < len(args) && !strings.HasPrefix(args[end], "--") {
			end++
		}
		values := args[1:end]
		args = args[end:]

		if err := c.apply(name, Line{"--" + name, values}); err != nil {
			return fmt.Errorf("%q: %w", "--"+name, err)
		}
	}
	return nil
}
