package command

import "slices"

// Builtins returns the row of each built-in command and subcommand, in order of name.
func Builtins() []*Command { return slices.Collect(newTable(slices.Clone(builtins)).all()) }
