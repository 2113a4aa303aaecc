package engine

import (
	"bytes"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
)

// PrefetchBatch is the most requests that one Prefetch looks at.
const PrefetchBatch = keyspace.MaxPrefetch

// Prefetch readies the first key of each of a pipeline's coming requests. It is
// only a hint, so it checks nothing about them.
func (s *Session) Prefetch(requests [][][]byte) {
	var buffer [keyspace.MaxPrefetch][]byte
	keys, table := buffer[:0], s.Engine.Table()
	var name []byte
	var cmd *command.Spec
	for _, args := range requests[:min(len(requests), len(buffer))] {
		if !bytes.Equal(args[0], name) {
			name, cmd = args[0], table.Lookup(args[0])
		}
		if cmd == nil || len(cmd.Keys) == 0 {
			continue
		}
		first := cmd.Keys[0].First
		if cmd.Keys[0].Counted {
			first++
		}
		if 0 < first && first < len(args) {
			keys = append(keys, args[first])
		}
	}
	db := s.tx.DB(s.selected)
	db.Prefetch(keys)
	if len(keys) == len(requests) && len(requests[0]) > 2 &&
		!slices.ContainsFunc(keys[1:], func(key []byte) bool { return !bytes.Equal(key, keys[0]) }) {
		db.PrefetchMembers(keys[0], requests)
	}
}
