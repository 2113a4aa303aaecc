package engine

import (
	"bytes"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
)

// PrefetchBatch is the most requests that one Prefetch looks at.
const PrefetchBatch = keyspace.MaxPrefetch

// Prefetch readies the first key of each of a pipeline's coming requests, and the second of
// a pair. It is only a hint, so it checks nothing about them.
func (s *Session) Prefetch(requests [][][]byte) {
	var firsts, seconds [keyspace.MaxPrefetch][]byte
	keys, further, table := firsts[:0], seconds[:0], s.Engine.Table()
	var name []byte
	var named *command.Spec
	for _, args := range requests[:min(len(requests), len(firsts))] {
		if !bytes.Equal(args[0], name) {
			name, named = args[0], table.Lookup(args[0])
		}
		cmd := named
		if cmd != nil && cmd.Subcommands != nil {
			cmd, _ = command.ResolveFrom(cmd, args)
		}
		if cmd == nil || len(cmd.Keys) == 0 {
			continue
		}
		spec := &cmd.Keys[0]
		first := spec.First
		if spec.Counted {
			first++
		}
		if 0 < first && first < len(args) {
			keys = append(keys, args[first])
		}
		if spec.Last == first+1 && spec.Last < len(args) {
			further = append(further, args[spec.Last])
		}
	}
	db := s.tx.DB(s.selected)
	if len(further) > 0 {
		db.Prefetch(further)
	}
	db.Prefetch(keys)
	if len(keys) == len(requests) && len(requests[0]) > 2 &&
		!slices.ContainsFunc(keys[1:], func(key []byte) bool { return !bytes.Equal(key, keys[0]) }) {
		db.PrefetchMembers(keys[0], requests)
	}
}
