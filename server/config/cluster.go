package config

import (
	"errors"
	"math"
	"strings"
)

// Settings of a member of a cluster.
var (
	ClusterEnabled = boolean(Row{Name: "cluster-enabled", Default: "no", Fixed: true,
		Doc: "Whether the server is a node of a Raft cluster. It serves keys once it has been made a member."})
	ClusterNodeTimeout = integer(Row{Name: "cluster-node-timeout", Default: "500",
		Doc: "The milliseconds without word from the leader after which members elect another. Give all members the same."}, 20, math.MaxInt32)
	ClusterAnnounceIP = declare(Row{Name: "cluster-announce-ip", Fixed: true,
		Doc: "The address or host name at which clients and members reach this node, if not the one that it was added with."},
		func(s string) (string, error) { return s, CheckHost(s) }, func(s string) string { return s })
	ClusterAnnouncePort = integer(Row{Name: "cluster-announce-port", Default: "0", Fixed: true,
		Doc: "The port that goes with `cluster-announce-ip`. 0 is the one that the node listens on."}, 0, math.MaxUint16)
	ClusterName = declare(Row{Name: "cluster-name", Default: "mymaster",
		Doc: "The name of the master that Sentinel's clients ask a member for. Give all members the same."},
		func(s string) (string, error) {
			if s == "" || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' }) {
				return "", errors.New("argument must be one word")
			}
			return s, nil
		}, func(s string) string { return s })
	ClusterAllowCrossSlotKeys = boolean(Row{Name: "cluster-allow-cross-slot-keys", Default: "yes",
		Doc: "Whether a cluster of one shard serves requests that cross slots or databases. With `no`, and with several shards, they get Redis Cluster's errors, such as CROSSSLOT."})
	TLSCluster = boolean(Row{Name: "tls-cluster", Default: "no",
		Doc: "Whether a member connects to the others with TLS. Their addresses then have their `tls-port`."})
)

// CheckCluster refuses the settings that a member of a cluster cannot honour.
func (c *Config) CheckCluster() error {
	switch {
	case !ClusterEnabled.In(c):
		return nil
	case !AppendOnly.In(c):
		return errors.New("cluster-enabled needs appendonly yes, as the append-only file is the cluster's log")
	case ReplicaOf.In(c).Host != "":
		return errors.New("replicaof is not allowed with cluster-enabled")
	case ClusterAnnouncePort.In(c) != 0 && ClusterAnnounceIP.In(c) == "":
		return errors.New("cluster-announce-port needs cluster-announce-ip")
	}
	return nil
}
