// Package zsets has the commands on sorted sets, and the geospatial indexes that are stored in them.
// Each file lists its rows above their handlers.
package zsets

import (
	"slices"

	"moonbase/server/command"
)

// Commands returns the rows of the family.
func Commands() []*command.Spec {
	return slices.Concat(algebraCommands(), geoCommands(), geoSearchCommands(), popCommands(), rangeCommands(), zsetCommands())
}
