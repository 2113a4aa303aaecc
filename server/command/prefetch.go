package command

import (
	"bytes"
	"slices"

	"moonbase/datatypes/keyspace"
)

// Prefetch readies the first key of each of a pipeline's coming requests. It is
// only a hint, so it checks nothing about them.
func (s *Session) Prefetch(requests [][][]byte) {
	var buffer [keyspace.MaxPrefetch][]byte
	keys, table := buffer[:0], s.engine.table.Load()
	var name []byte
	var cmd *Command
	for _, args := range requests[:min(len(requests), len(buffer))] {
		if !bytes.Equal(args[0], name) {
			name, cmd = args[0], table.lookup(args[0])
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
	s.tally.clock = 0
	db := s.tx.DB(s.selected)
	db.Prefetch(keys)
	if len(keys) == len(requests) && len(requests[0]) > 2 &&
		!slices.ContainsFunc(keys[1:], func(key []byte) bool { return !bytes.Equal(key, keys[0]) }) {
		db.PrefetchMembers(keys[0], requests)
	}
}
