// Package streams has the commands on streams and their consumer groups.
// Each file lists its rows above their handlers.
package streams

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(claimCommands(), deleteCommands(), groupCommands(), infoCommands(), pendingCommands(), readCommands(), streamCommands(), trimCommands())
}
