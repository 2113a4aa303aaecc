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

		if row := Lookup(name); row != nil && !row.Words && len(values) != 1 {
			return fmt.Errorf("--%s takes one value", row.Name)
		}
		if err := c.Set(name, strings.Join(values, " ")); err != nil {
			return fmt.Errorf("%q: %w", "--"+name, err)
		}
	}
	return nil
}
