// Package lists has the commands on lists.
// Each file lists its rows above their handlers.
package lists

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(listCommands(), popCommands())
}
