// Package hashes has the commands on hashes and on the deadlines of their fields.
// Each file lists its rows above their handlers.
package hashes

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(expiryCommands(), hashCommands())
}
