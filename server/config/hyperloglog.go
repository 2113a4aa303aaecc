package config

import "math"

// HLLSparseMaxBytes trades a small HyperLogLog's memory against the time of PFADD.
var HLLSparseMaxBytes = size(Row{Name: "hll-sparse-max-bytes", Default: "3000",
	Doc: "The size past which a HyperLogLog takes its dense form of 12 KB."}, 0, math.MaxInt64)
