package cluster

import (
	"fmt"
	"strconv"
	"time"

	"moonbase/datatypes/resp"
)

// SwitchMasterChannel is where a Sentinel announces a new master.
const SwitchMasterChannel = "+switch-master"

// SwitchMasterMessage is what it says there.
func SwitchMasterMessage(name string, from, to Node) []byte {
	return fmt.Appendf(nil, "%s %s %d %s %d", name, from.Host, from.Port, to.Host, to.Port)
}

// Sentinel presents a shard as a master that each of its members watches. It has no
// replicas, since a Sentinel's clients neither send READONLY nor follow MOVED.
type Sentinel struct {
	// Name is the master's, and Self the ID of the member that answers.
	Name, Self string
	Shard      Shard
	// Timeout is the election timeout.
	Timeout time.Duration
}

// WriteAddress is SENTINEL GET-MASTER-ADDR-BY-NAME.
func (s Sentinel) WriteAddress(r resp.Reply) {
	r.Array(2)
	r.BulkString(s.Shard.Leader().Host)
	r.BulkString(strconv.Itoa(s.Shard.Leader().Port))
}

// WriteMaster is SENTINEL MASTER. All its values are text.
func (s Sentinel) WriteMaster(r resp.Reply) {
	flags := "master"
	if !s.Shard.Quorum {
		flags = "s_down,o_down,master"
	}
	writeMap(r, append(s.instance(s.Name, s.Shard.Leader(), flags), "role-reported", "master", "config-epoch", int(s.Shard.Term),
		"num-slaves", 0, "num-other-sentinels", len(s.Shard.Nodes)-1, "quorum", s.majority())...)
}

// WriteSentinels is SENTINEL SENTINELS, which lists the other members.
func (s Sentinel) WriteSentinels(r resp.Reply) {
	r.Array(len(s.Shard.Nodes) - 1)
	for _, n := range s.Shard.Nodes {
		flags := "sentinel"
		if n.Health == Failed {
			flags = "s_down,sentinel,disconnected"
		}
		if n.ID != s.Self {
			writeMap(r, s.instance(n.ID, n, flags)...)
		}
	}
}

func (s Sentinel) instance(name string, n Node, flags string) []any {
	return []any{"name", name, "ip", n.Host, "port", n.Port, "runid", n.ID, "flags", flags, "down-after-milliseconds", int(s.Timeout.Milliseconds())}
}

func (s Sentinel) majority() int { return len(s.Shard.Nodes)/2 + 1 }

// WriteQuorum is SENTINEL CKQUORUM.
func (s Sentinel) WriteQuorum(r resp.Reply) error {
	usable := 0
	for _, n := range s.Shard.Nodes {
		if n.Health == Online {
			usable++
		}
	}
	if !s.Shard.Quorum || usable < s.majority() {
		return fmt.Errorf("NOQUORUM %d usable Sentinels. Not enough available Sentinels to reach the majority and authorize a failover", usable)
	}
	r.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
	return nil
}
