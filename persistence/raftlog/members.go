package raftlog

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"
)

// ID names a node or a cluster: 40 hexadecimal digits, as in Redis Cluster.
type ID string

const idLength = 40

// NewID returns an ID that nothing else has.
func NewID() ID {
	var id [idLength / 2]byte
	rand.Read(id[:])
	return ID(hex.EncodeToString(id[:]))
}

// Valid reports whether id has the form of an ID.
func (id ID) Valid() bool {
	return len(id) == idLength && strings.Trim(string(id), "0123456789abcdef") == ""
}

// Raft returns the number by which Raft knows the node, or 0 if id is not valid.
func (id ID) Raft() uint64 {
	if !id.Valid() {
		return 0
	}
	n, _ := strconv.ParseUint(string(id[:15]), 16, 64)
	return n + 1
}

// Member is one node of a shard.
type Member struct {
	ID ID
	// Address is the HOST:PORT at which clients and other members reach it.
	Address string
	// Learner says that it receives the log, but does not vote yet.
	Learner bool `json:",omitempty"`
}

// Membership is who belongs to a shard. It is never changed in place.
type Membership struct {
	Members []Member
	// Removed have been members, and can never be again.
	Removed []ID `json:",omitempty"`
}

// Find returns the member that Raft knows as id.
func (m Membership) Find(id uint64) (Member, bool) {
	for _, member := range m.Members {
		if member.ID.Raft() == id {
			return member, true
		}
	}
	return Member{}, false
}

// With returns m with member added, or in the place of the one with its ID.
func (m Membership) With(member Member) Membership {
	m.Members = slices.Clone(m.Members)
	if i := slices.IndexFunc(m.Members, func(other Member) bool { return other.ID == member.ID }); i >= 0 {
		m.Members[i] = member
	} else {
		m.Members = append(m.Members, member)
	}
	return m
}

// Without returns m with a member removed.
func (m Membership) Without(id ID) Membership {
	m.Members = slices.DeleteFunc(slices.Clone(m.Members), func(member Member) bool { return member.ID == id })
	m.Removed = append(slices.Clip(m.Removed), id)
	return m
}

// ConfState returns m as Raft has it.
func (m Membership) ConfState() *pb.ConfState {
	state := new(pb.ConfState)
	for _, member := range m.Members {
		if member.Learner {
			state.Learners = append(state.Learners, member.ID.Raft())
		} else {
			state.Voters = append(state.Voters, member.ID.Raft())
		}
	}
	return pb.EnsureConfState(state)
}

func (m Membership) valid() bool {
	seen, voters := map[uint64]bool{0: true}, 0
	for _, member := range m.Members {
		if seen[member.ID.Raft()] {
			return false
		}
		if seen[member.ID.Raft()] = true; !member.Learner {
			voters++
		}
	}
	return voters > 0
}
