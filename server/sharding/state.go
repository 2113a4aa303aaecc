package sharding

import (
	"encoding/json"
	"errors"
	"fmt"

	"moonbase/server/consensus"
	"moonbase/server/sharding/directory"
	"moonbase/server/slots"
)

// state is the part of a shard's log and snapshot that says where it stands in its cluster. It is
// written whole at each change, and never changed in place. It is zero until there is a second shard.
type state struct {
	// Cluster and Shard are IDs. Unlike that of the Raft group, they outlast a forced recovery.
	Cluster, Shard string
	// Directory is this shard's copy. It alone decides which slots the shard serves.
	Directory directory.Directory
	Import    incoming `json:",omitzero"`
	// Leftover are slots of other shards, whose keys have yet to be deleted here.
	Leftover slots.Set `json:",omitzero"`
	Settings stamps    `json:",omitempty"`
	// settingsDigest is that of Settings, once the state is in force.
	settingsDigest uint64
}

// incoming is an attempt to move slots to this shard. It is zero if there is none.
type incoming struct {
	Attempt, Source string
	Slots           slots.Set
	// Ready says that all keys are here, and that the source may have released the slots.
	Ready bool
}

func (s *state) owned() slots.Set {
	if s.Cluster == "" {
		return slots.All()
	}
	return s.Directory.SlotsOf(s.Shard)
}

// learn merges a directory. That is how a shard gives slots up, and how it comes to own an import.
func (s *state) learn(d directory.Directory) {
	before := s.owned()
	s.Directory = s.Directory.Merge(d)
	after := s.owned()
	if overlap(after, s.Import.Slots) {
		s.dropImport()
	}
	s.Leftover = s.Leftover.Union(before).Minus(after)
}

func (s *state) dropImport() { s.Leftover, s.Import = s.Leftover.Union(s.Import.Slots), incoming{} }

func overlap(a, b slots.Set) bool { return !a.Intersect(b).IsEmpty() }

// encode returns nothing for the zero state.
func (s *state) encode() []byte {
	if s.Cluster == "" {
		return nil
	}
	text, _ := json.Marshal(s) // It has only plain fields.
	return text
}

func decodeState(text []byte) (*state, error) {
	s := new(state)
	if len(text) == 0 {
		return s, nil
	}
	err := json.Unmarshal(text, s)
	if err == nil {
		err = checkDirectory(s.Directory)
	}
	if _, listed := s.Directory.Shard(s.Shard); err == nil && (!listed || s.Cluster == "") {
		err = errors.New("the shard is in no cluster")
	}
	if err != nil {
		return nil, fmt.Errorf("the shard's slots: %w", err)
	}
	return s, nil
}

// checkDirectory lets through only IDs and addresses that can stand in a reply.
func checkDirectory(d directory.Directory) error {
	for _, shard := range d.Shards {
		if !consensus.ID(shard.ID).Valid() {
			return fmt.Errorf("%.60q is not the ID of a shard", shard.ID)
		}
	}
	return d.Check(func(m directory.Member) error {
		if !consensus.ID(m.ID).Valid() {
			return fmt.Errorf("%.60q is not the ID of a node", m.ID)
		}
		return consensus.CheckAddress(m.Address)
	})
}
