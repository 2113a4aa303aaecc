package config

import "math"

// Settings of what is kept about slow commands.
var (
	SlowlogLogSlowerThan = integer(Row{Name: "slowlog-log-slower-than", Default: "10000",
		Doc: "The microseconds from which a command enters `SLOWLOG`. -1 turns it off."}, -1, math.MaxInt64)
	SlowlogMaxLen = integer(Row{Name: "slowlog-max-len", Default: "128",
		Doc: "The most entries that `SLOWLOG` keeps."}, 0, math.MaxInt64)
	SlowlogEntryMaxArgc = integer(Row{Name: "slowlog-entry-max-argc", Default: "32",
		Doc: "The most arguments that a `SLOWLOG` entry keeps."}, 2, math.MaxInt32)
	SlowlogEntryMaxStringLen = integer(Row{Name: "slowlog-entry-max-string-len", Default: "128",
		Doc: "The most bytes of an argument that a `SLOWLOG` entry keeps."}, 1, math.MaxInt64)
	LatencyMonitorThreshold = integer(Row{Name: "latency-monitor-threshold", Default: "0",
		Doc: "The milliseconds from which a command counts as a spike for `LATENCY LATEST` and `HISTORY`. 0 turns it off."}, 0, math.MaxInt64)
)
