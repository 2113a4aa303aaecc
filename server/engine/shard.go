package engine

import "moonbase/persistence/journal"

// NewMemberApplier is NewReplicaApplier for a shard's log. It passes the state
// in each journal.ShardCommand to restore, under every lock.
func (e *Engine) NewMemberApplier(restore func(state []byte) error) journal.Applier {
	a := e.newApplier(replicaSession)
	a.shardRow = newRecordRow(func(c *Call) error {
		state, _ := journal.ShardIn(c.Args)
		return restore(state)
	})
	return a
}
