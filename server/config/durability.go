package config

import (
	"cmp"
	"fmt"
	"slices"
)

// Durability says in one line what a crash can lose under the present settings.
func (c *Config) Durability() string {
	const advice = "; set appendonly yes and appendfsync always to lose none"
	points := Save.In(c)
	switch logging, fsync := AppendOnly.In(c), AppendFsync.In(c); {
	case ClusterEnabled.In(c):
		return "a write is acknowledged once a majority of the shard has synced it, whatever appendfsync says (cluster-enabled yes)"
	case logging && fsync == "always":
		return "a crash or power cut loses no acknowledged write (appendfsync always)"
	case logging && fsync == "everysec":
		return "a power cut can lose the last second of writes, and a crash of the process none (appendfsync everysec)"
	case logging:
		return "a power cut can lose the writes that the system has not yet flushed, and a crash of the process none (appendfsync no)"
	case len(points) == 0:
		return "a crash or restart loses every write (appendonly no, and no save points)" + advice
	}
	surest := slices.MinFunc(points, func(a, b SavePoint) int {
		return cmp.Or(cmp.Compare(a.Changes, b.Changes), cmp.Compare(a.Seconds, b.Seconds))
	})
	span := fmt.Sprintf("up to %d seconds' worth", surest.Seconds)
	if surest.Changes > 1 {
		span += fmt.Sprintf(", or any age if fewer than %d", surest.Changes)
	}
	return "a crash loses every write since the last snapshot, " + span + " (appendonly no)" + advice
}
