// Package sets has the commands on sets.
// Each file lists its rows above their handlers.
package sets

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(algebraCommands(), setCommands())
}
