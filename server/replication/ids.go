package replication

import (
	"bytes"
	"strconv"

	"moonbase/datatypes/number"
)

// IDs, such as fencing tokens, must keep rising across a failover even if the
// replica's clock is behind. So ahead of any write that could hold a new ID, the
// stream names a ceiling, above which a promoted replica goes on. It travels as
// the message of a PING, which Redis and Valkey pass on and otherwise ignore.
const (
	ceilingPrefix = "moonbase-ids:"
	// ceilingLead is a second's worth of IDs, which keeps these pings rare.
	ceilingLead = 1_000_000
)

// announceIDCeiling adds a new ceiling to the stream if id has passed the last. It is called with mu held.
func (n *Node) announceIDCeiling(id int64) {
	if id > n.idCeiling {
		n.idCeiling = id + ceilingLead
		n.write(encode("PING", ceilingPrefix+strconv.FormatInt(n.idCeiling, 10)))
	}
}

// ceilingIn returns the ceiling that a PING names, if any.
func ceilingIn(ping [][]byte) (int64, bool) {
	digits, found := bytes.CutPrefix(ping[len(ping)-1], []byte(ceilingPrefix))
	ceiling, ok := number.ParseInt(digits)
	return ceiling, found && ok
}
