package config

import (
	"errors"
	"io/fs"
	"math"
	"strconv"
)

// Settings of listeners and connections.
var (
	Port = integer(Row{Name: "port", Default: "6379", Fixed: true,
		Doc: "The TCP port to listen on. 0 is off."}, 0, math.MaxUint16)
	Bind = words(Row{Name: "bind", Default: "127.0.0.1 -::1", Fixed: true,
		Doc: "The addresses to listen on. `*` is every IPv4 address, `::*` every IPv6 one, and a leading `-` makes one optional."})
	UnixSocket = path(Row{Name: "unixsocket",
		Doc: "The path of a Unix socket to listen on."})
	UnixSocketPerm = declare(Row{Name: "unixsocketperm", Default: "0", Fixed: true,
		Doc: "The socket's permissions in octal, such as 770. With 0, the umask decides."},
		parseMode, func(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) })
	UnixSocketGroup = text(Row{Name: "unixsocketgroup", Fixed: true,
		Doc: "The name of the group that owns the socket."})
	MetricsPort = integer(Row{Name: "metrics-port", Default: "0", Fixed: true,
		Doc: "The HTTP port for `/metrics`, `/healthz` and `/readyz`, on the `bind` addresses. 0 is off."}, 0, math.MaxUint16)
	ProtectedMode = boolean(Row{Name: "protected-mode", Default: "yes",
		Doc: "Whether clients from other machines are turned away while the default user has no password."})
	MaxClients = integer(Row{Name: "maxclients", Default: "10000",
		Doc: "The most clients at once. It is lowered at start to fit the limit on open files."}, 1, math.MaxInt32)
	Timeout = integer(Row{Name: "timeout", Default: "0",
		Doc: "Seconds after which an idle client is closed, unless it is blocked, a subscriber, a monitor or a replica. 0 is never."}, 0, math.MaxInt32)
	TCPKeepAlive = integer(Row{Name: "tcp-keepalive", Default: "300",
		Doc: "Seconds of silence after which a new connection's peer is probed. A dead one is dropped after twice as long. 0 is never."}, 0, math.MaxInt16)
	ProtoMaxBulkLen = size(Row{Name: "proto-max-bulk-len", Default: "512mb",
		Doc: "The largest argument in a request, and the largest string."}, 1<<20, math.MaxInt64)
	ClientQueryBufferLimit = size(Row{Name: "client-query-buffer-limit", Default: "1gb",
		Doc: "The most that a client may have sent and not yet run."}, 1<<20, math.MaxInt64)
)

func parseMode(s string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(s, 8, 9)
	if err != nil {
		return 0, errors.New("argument must be an octal number up to 777")
	}
	return fs.FileMode(mode), nil
}
