package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Settings of a replica.
var (
	ReplicaOf = declare(Row{Name: "replicaof", Alias: "slaveof", Fixed: true, Words: true,
		Doc: "The host and port of the primary to follow. `REPLICAOF` changes it."}, parsePrimary, Primary.String)
	MasterUser = text(Row{Name: "masteruser", Alias: "primaryuser",
		Doc: "The user that a replica logs in to its primary as."})
	MasterAuth = text(Row{Name: "masterauth", Alias: "primaryauth", Secret: true,
		Doc: "The password that a replica gives its primary."})
	TLSReplication = boolean(Row{Name: "tls-replication", Default: "no",
		Doc: "Whether a replica connects to its primary with TLS."})
	ReplicaServeStaleData = boolean(Row{Name: "replica-serve-stale-data", Alias: "slave-serve-stale-data", Default: "yes",
		Doc: "Whether a replica answers reads while its link is down."})
	ReplicaPriority = integer(Row{Name: "replica-priority", Alias: "slave-priority", Default: "100",
		Doc: "Sentinel promotes the replica with the lowest number, and never one with 0."}, 0, math.MaxInt32)
	ReplicaAnnounced = boolean(Row{Name: "replica-announced", Default: "yes",
		Doc: "Whether Sentinel tells its clients of this replica."})
	ReplicaAnnounceIP = declare(Row{Name: "replica-announce-ip", Alias: "slave-announce-ip",
		Doc: "The address at which others reach this replica, if not the one that it connects from."},
		func(s string) (string, error) { return s, CheckHost(s) }, func(s string) string { return s })
	ReplicaAnnouncePort = integer(Row{Name: "replica-announce-port", Alias: "slave-announce-port", Default: "0",
		Doc: "The port at which others reach this replica. 0 is the one that it listens on."}, 0, math.MaxUint16)
)

func init() {
	alwaysYes(Row{Name: "replica-read-only", Alias: "slave-read-only",
		Doc: "Always `yes`: a replica holds exactly its primary's data."})
	alwaysYes(Row{Name: "replica-ignore-maxmemory", Alias: "slave-ignore-maxmemory",
		Doc: "Always `yes`: a replica evicts only what its primary evicts."})
}

// Settings of a primary, and of both ends of a link.
var (
	MinReplicasToWrite = integer(Row{Name: "min-replicas-to-write", Alias: "min-slaves-to-write", Default: "0",
		Doc: "Writes are refused while fewer replicas than this are connected and answering."}, 0, math.MaxInt32)
	MinReplicasMaxLag = integer(Row{Name: "min-replicas-max-lag", Alias: "min-slaves-max-lag", Default: "10",
		Doc: "The seconds of silence after which a replica no longer counts for `min-replicas-to-write`. 0 turns that check off."}, 0, math.MaxInt32)
	ReplBacklogSize = size(Row{Name: "repl-backlog-size", Default: "1mb",
		Doc: "How much of the latest writes is kept, so that a replica can resume after a cut link."}, 1, math.MaxInt64)
	ReplBacklogTTL = integer(Row{Name: "repl-backlog-ttl", Default: "3600",
		Doc: "The seconds without replicas after which a primary stops keeping a backlog. 0 is never."}, 0, math.MaxInt32)
	ReplAssumeRDBVersion = integer(Row{Name: "repl-assume-rdb-version", Default: "0",
		Doc: "The RDB version that a Redis replica is taken to read if it [cannot be asked](replication.md#which-servers-can-follow-moonbase). With 0, it is refused data that needs more than 9."}, 0, 14)
	ReplPingReplicaPeriod = integer(Row{Name: "repl-ping-replica-period", Alias: "repl-ping-slave-period", Default: "10",
		Doc: "The seconds between a primary's pings to its replicas."}, 1, math.MaxInt32)
	ReplTimeout = integer(Row{Name: "repl-timeout", Default: "60",
		Doc: "The seconds of silence after which either end closes a replication link."}, 1, math.MaxInt32)
)

func alwaysYes(row Row) {
	row.Default = "yes"
	declare(row, func(s string) (string, error) {
		if !strings.EqualFold(s, "yes") {
			return "", errors.New("only 'yes' is supported: a replica holds exactly its primary's data")
		}
		return "yes", nil
	}, func(s string) string { return s })
}

// Primary is the address of a server to follow. The zero Primary is none.
type Primary struct {
	Host string
	Port int
}

// NewPrimary reads the two words of REPLICAOF.
func NewPrimary(host, port string) (Primary, error) {
	if strings.EqualFold(host, "no") && strings.EqualFold(port, "one") {
		return Primary{}, nil
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return Primary{}, errors.New("Invalid master port")
	}
	if host == "" || CheckHost(host) != nil {
		return Primary{}, errors.New("Invalid master host")
	}
	return Primary{host, int(n)}, nil
}

func parsePrimary(s string) (Primary, error) {
	switch words := strings.Fields(s); len(words) {
	case 0:
		return Primary{}, nil
	case 2:
		return NewPrimary(words[0], words[1])
	}
	return Primary{}, errors.New("takes a host and a port")
}

func (p Primary) String() string {
	if p.Host == "" {
		return ""
	}
	return p.Host + " " + strconv.Itoa(p.Port)
}

// SetPrimary changes ReplicaOf, which CONFIG SET cannot.
func (c *Config) SetPrimary(p Primary) {
	c.slots[ReplicaOf.index].value.Store(p)
	c.slots[ReplicaOf.index].explicit.Store(p.Host != "")
}

// CheckHost refuses a name or address that could not stand in a line of INFO.
func CheckHost(host string) error {
	const longest = 255
	if len(host) > longest || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`,="'`, r) }) {
		return errors.New("argument must be a host name or an IP address")
	}
	return nil
}
