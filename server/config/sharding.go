package config

import "math"

// ClusterMaxClockSkew is a setting of a cluster with several shards.
var ClusterMaxClockSkew = integer(Row{Name: "cluster-max-clock-skew", Default: "250",
	Doc: "The milliseconds by which two shards' clocks may differ for slots to move between them. A move can shorten a lease by as much."}, 0, math.MaxInt32)
