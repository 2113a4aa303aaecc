package config

import "math"

// Settings of streams.
var (
	StreamNodeMaxEntries = integer(Row{Name: "stream-node-max-entries", Default: "100",
		Doc: "The most entries in one node of a stream, or 0 for no limit. Trimming with `~` removes whole nodes."}, 0, math.MaxInt64)
	StreamNodeMaxBytes = size(Row{Name: "stream-node-max-bytes", Default: "4096",
		Doc: "The size at which a stream starts a new node, or 0 for no limit."}, 0, math.MaxInt64)
)
