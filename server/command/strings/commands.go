// Package strings has the commands on strings, and the bitmaps and HyperLogLogs that are stored in them.
// Each file lists its rows above their handlers.
package strings

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(bitfieldCommands(), bitmapCommands(), compareCommands(), counterCommands(), hyperloglogCommands(), increxCommands(), lcsCommands(), setCommands(), stringCommands())
}
