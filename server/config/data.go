package config

import "math"

// Databases is the one setting of the keyspace.
var Databases = integer(Row{Name: "databases", Default: "16", Fixed: true,
	Doc: "The number of databases."}, 1, 16384)

// HLLSparseMaxBytes trades a small HyperLogLog's memory against the time of PFADD.
var HLLSparseMaxBytes = size(Row{Name: "hll-sparse-max-bytes", Default: "3000",
	Doc: "The size past which a HyperLogLog takes its dense form of 12 KB."}, 0, math.MaxInt64)

// Settings of streams.
var (
	StreamNodeMaxEntries = integer(Row{Name: "stream-node-max-entries", Default: "100",
		Doc: "The most entries in one node of a stream, or 0 for no limit. Trimming with `~` removes whole nodes."}, 0, math.MaxInt64)
	StreamNodeMaxBytes = size(Row{Name: "stream-node-max-bytes", Default: "4096",
		Doc: "The size at which a stream starts a new node, or 0 for no limit."}, 0, math.MaxInt64)
)
