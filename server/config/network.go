package config

import "math"

// Settings of listeners and connections.
var (
	Port = integer(Row{Name: "port", Default: "6379", Fixed: true,
		Doc: "The TCP port to listen on."}, 0, math.MaxUint16)
	Bind = words(Row{Name: "bind", Default: "127.0.0.1 -::1", Fixed: true,
		Doc: "The addresses to listen on. `*` is every IPv4 address, `::*` every IPv6 one, and a leading `-` makes one optional."})
	ProtoMaxBulkLen = size(Row{Name: "proto-max-bulk-len", Default: "512mb",
		Doc: "The largest argument in a request, and the largest string."}, 1<<20, math.MaxInt64)
	ClientQueryBufferLimit = size(Row{Name: "client-query-buffer-limit", Default: "1gb",
		Doc: "The most that a client may have sent and not yet run."}, 1<<20, math.MaxInt64)
)
