package slots

import (
	"errors"
	"fmt"
)

// Refusal is a request's error for the slots of its keys. EXEC passes it on as it is.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals of a request. The first two have Redis's texts.
const (
	ErrCrossSlot Refusal = "CROSSSLOT Keys in request don't hash to the same slot"
	ErrNotServed Refusal = "CLUSTERDOWN Hash slot not served"
	ErrDatabase  Refusal = "ERR only database 0 can be used in cluster mode; send SELECT 0"
)

// The errors of a script, with Redis's texts.
var (
	ErrNoCluster       = errors.New("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	ErrScriptNotLocal  = errors.New("ERR Script attempted to access a non local key in a cluster node")
	ErrScriptCrossSlot = errors.New("ERR Script attempted to access keys that do not hash to the same slot")
)

// ErrCallCrossSlot is for one command of a script, whose own keys are in several slots.
func ErrCallCrossSlot(command string) error {
	return fmt.Errorf("ERR Command '%s' in script attempted to access keys that don't hash to the same slot", command)
}

// ErrJobCrossSlot is for a trigger or timer that has left the slot of the key that it runs for.
func ErrJobCrossSlot(kind, name string, key []byte) error {
	return fmt.Errorf("ERR The %s '%s' attempted to access a key outside the slot of %.128q. Give the keys the same {hash tag}", kind, name, key)
}
