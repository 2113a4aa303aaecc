package config

import "math"

// Redis's settings for the layout of small collections. They are accepted so
// that its config files and tools work, but Moonbase's own limits are fixed.
func init() {
	const doc = "Accepted for compatibility with Redis, and has no meaning here."
	integer(Row{Name: "hash-max-listpack-entries", Alias: "hash-max-ziplist-entries", Default: "512", Doc: doc}, 0, math.MaxInt64)
	size(Row{Name: "hash-max-listpack-value", Alias: "hash-max-ziplist-value", Default: "64", Doc: doc}, 0, math.MaxInt64)
	integer(Row{Name: "zset-max-listpack-entries", Alias: "zset-max-ziplist-entries", Default: "128", Doc: doc}, 0, math.MaxInt64)
	size(Row{Name: "zset-max-listpack-value", Alias: "zset-max-ziplist-value", Default: "64", Doc: doc}, 0, math.MaxInt64)
	integer(Row{Name: "set-max-listpack-entries", Default: "128", Doc: doc}, 0, math.MaxInt64)
	integer(Row{Name: "set-max-listpack-value", Default: "64", Doc: doc}, 0, math.MaxInt64)
	integer(Row{Name: "set-max-intset-entries", Default: "512", Doc: doc}, 0, math.MaxInt64)
	integer(Row{Name: "list-max-listpack-size", Alias: "list-max-ziplist-size", Default: "-2", Doc: doc}, math.MinInt32, math.MaxInt32)
	integer(Row{Name: "list-compress-depth", Default: "0", Doc: doc}, 0, math.MaxInt32)
}
