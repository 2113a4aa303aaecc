// Package directory says which shards a cluster has, and which of them owns each slot.
//
// Each fact in a Directory has one author and a version: a shard describes only itself, and
// only a slot's owner gives it away. So any two copies merge into the later of each fact, in
// any order, and a copy that is behind still names one owner for every slot.
package directory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"moonbase/server/slots"
)

// Member is one node of a shard.
type Member struct{ ID, Address string }

// Shard is what a shard has said of itself.
type Shard struct {
	ID string
	// Number is its place in lists: shards that came later have higher ones.
	Number int
	// Version rises with each change.
	Version int64
	// Term is that of the leader, who is the first of Members.
	Term    int64
	Members []Member
	// Removed is for good, whatever the version.
	Removed bool `json:",omitempty"`
}

// Leader is the last known one.
func (s Shard) Leader() Member { return s.Members[0] }

// Has reports whether who is the ID of the shard, or the ID or address of a member.
func (s Shard) Has(who string) bool {
	return s.ID == who || slices.ContainsFunc(s.Members, func(m Member) bool { return m.ID == who || m.Address == who })
}

// Range is some slots from First up to the next Range.
type Range struct {
	First int
	Owner string
	// Moves counts how often they have changed hands.
	Moves int64
}

// Directory is never changed in place. The zero Directory has no shards.
type Directory struct {
	// Shards are in order, and include those that were removed.
	Shards []Shard
	Ranges []Range
}

// New returns the directory of a cluster of one shard.
func New(first Shard) Directory { return Directory{[]Shard{first}, []Range{{Owner: first.ID}}} }

// Shard returns the shard with this ID.
func (d Directory) Shard(id string) (Shard, bool) {
	if i := slices.IndexFunc(d.Shards, func(s Shard) bool { return s.ID == id }); i >= 0 {
		return d.Shards[i], true
	}
	return Shard{}, false
}

// Find returns the shard that Has who. As addresses are used again, a removed one is the last choice.
func (d Directory) Find(who string) (Shard, bool) {
	for _, s := range slices.Concat(d.Current(), d.Shards) {
		if s.Has(who) {
			return s, true
		}
	}
	return Shard{}, false
}

// Current lists the shards that are part of the cluster.
func (d Directory) Current() []Shard {
	return slices.DeleteFunc(slices.Clone(d.Shards), func(s Shard) bool {
		return s.Removed && !slices.ContainsFunc(d.Ranges, func(r Range) bool { return r.Owner == s.ID })
	})
}

// Owner returns the ID of the shard that has a slot.
func (d Directory) Owner(slot int) string { return d.rangeOf(slot).Owner }

func (d Directory) rangeOf(slot int) Range {
	if len(d.Ranges) == 0 {
		return Range{Moves: -1}
	}
	return d.Ranges[sort.Search(len(d.Ranges), func(i int) bool { return d.Ranges[i].First > slot })-1]
}

// SlotsOf returns the slots of the shard with this ID.
func (d Directory) SlotsOf(id string) (set slots.Set) {
	for first, last := range d.RangesOf(id) {
		set.AddRange(first, last)
	}
	return set
}

// RangesOf yields the first and last slot of each unbroken run of them.
func (d Directory) RangesOf(id string) iter.Seq2[int, int] {
	return func(yield func(first, last int) bool) {
		first := -1
		for _, r := range d.Ranges {
			switch {
			case r.Owner == id && first < 0:
				first = r.First
			case r.Owner != id && first >= 0:
				if !yield(first, r.First-1) {
					return
				}
				first = -1
			}
		}
		if first >= 0 {
			yield(first, slots.Count-1)
		}
	}
}

// With returns d with what a shard says of itself now.
func (d Directory) With(s Shard) Directory {
	old, _ := d.Shard(s.ID)
	s.Version = old.Version + 1
	return d.Merge(Directory{Shards: []Shard{s}})
}

// Give returns d after the owner of some slots has given them to the shard with this ID.
func (d Directory) Give(set slots.Set, id string) Directory {
	starts := d.starts()
	for first, last := range set.Ranges() {
		starts = append(starts, first, (last+1)%slots.Count)
	}
	d.Ranges = rangesFrom(starts, func(slot int) Range {
		r := d.rangeOf(slot)
		if set.Has(slot) {
			r.Owner, r.Moves = id, r.Moves+1
		}
		return r
	})
	return d
}

// Merge returns the later of each fact. Two can be equally late and differ only
// after a forced recovery. Every node then picks the same.
func (d Directory) Merge(other Directory) Directory {
	ranges := rangesFrom(append(d.starts(), other.starts()...), func(slot int) Range {
		return slices.MaxFunc([]Range{d.rangeOf(slot), other.rangeOf(slot)}, func(a, b Range) int {
			return cmp.Or(cmp.Compare(a.Moves, b.Moves), cmp.Compare(a.Owner, b.Owner))
		})
	})
	byID := map[string]Shard{}
	for _, s := range slices.Concat(d.Shards, other.Shards) {
		old, seen := byID[s.ID]
		removed := old.Removed || s.Removed
		if seen && (old.Version > s.Version || old.Version == s.Version && compareClaims(old, s) > 0) {
			s = old
		}
		s.Removed = removed
		byID[s.ID] = s
	}
	var shards []Shard
	for _, s := range byID {
		shards = append(shards, s)
	}
	slices.SortFunc(shards, func(a, b Shard) int { return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.ID, b.ID)) })
	return Directory{shards, ranges}
}

func compareClaims(a, b Shard) int {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Number, b.Number), slices.CompareFunc(a.Members, b.Members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Address, b.Address))
	}))
}

func (d Directory) starts() (starts []int) {
	for _, r := range d.Ranges {
		starts = append(starts, r.First)
	}
	return starts
}

// rangesFrom asks at for each slot where a range may start, and joins equal neighbours.
func rangesFrom(starts []int, at func(slot int) Range) (ranges []Range) {
	slices.Sort(starts)
	for _, slot := range slices.Compact(starts) {
		r := at(slot)
		ranges = append(ranges, Range{slot, r.Owner, r.Moves})
	}
	return slices.CompactFunc(ranges, func(a, b Range) bool { return a.Owner == b.Owner && a.Moves == b.Moves })
}

// Digest tells one directory from another.
func (d Directory) Digest() uint64 {
	text, _ := json.Marshal(d) // It has only plain fields.
	return xxh3.Hash(text)
}

// Check returns an error unless d, which has come from outside, is whole. checkMember judges each member.
func (d Directory) Check(checkMember func(Member) error) error {
	ids := map[string]bool{}
	for _, s := range d.Shards {
		if len(s.Members) == 0 || s.ID == "" || ids[s.ID] {
			return fmt.Errorf("the shard %.60q is listed twice, or lacks an ID or members", s.ID)
		}
		ids[s.ID] = true
		for _, member := range s.Members {
			if err := checkMember(member); err != nil {
				return err
			}
		}
	}
	if len(d.Ranges) == 0 || d.Ranges[0].First != 0 {
		return errors.New("some slots have no owner")
	}
	for i, r := range d.Ranges {
		if !ids[r.Owner] || r.Moves < 0 || r.First >= slots.Count || i > 0 && r.First <= d.Ranges[i-1].First {
			return fmt.Errorf("the range from slot %d is out of order, or has no owner", r.First)
		}
	}
	return nil
}
