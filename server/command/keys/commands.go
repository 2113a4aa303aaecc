// Package keys has the commands on keys of any type and on whole databases.
// Each file lists its rows above their handlers.
package keys

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(databaseCommands(), dumpCommands(), expireCommands(), keyCommands(), objectCommands(), scanCommands(), sortCommands())
}
