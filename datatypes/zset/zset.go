// Package zset is the sorted set type: packed pairs while it is small, then a
// counted B+tree beside a hash table.
//
// Members are ordered by score, then by their bytes. Ranks count from zero, and a
// range of ranks includes from and excludes to. Every range query first turns its
// bounds into ranks, so that counts, offsets and limits are plain arithmetic.
//
// A score is never NaN: callers refuse it, and storing one panics.
package zset

import (
	"iter"
	"math"
	"math/rand/v2"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/value"
)

// ZSet is a handle on a sorted set.
type ZSet value.Value

func (z *ZSet) small() small { return small{z.Packed} }

func (z *ZSet) large() *large { return z.Large.(*large) }

// Len returns the number of members.
func (z *ZSet) Len() int {
	if z.Large != nil {
		return z.large().tree.count
	}
	return z.small().count()
}

// Score returns a member's score.
func (z *ZSet) Score(member []byte) (score float64, found bool) {
	if z.Large == nil {
		_, score, found = z.small().find(member)
		return score, found
	}
	item := z.large().table.Get(dict.Hash(member), member)
	if item.None() {
		return 0, false
	}
	return scoreOf(item), true
}

// Rank returns a member's rank and score.
func (z *ZSet) Rank(member []byte) (rank int, score float64, found bool) {
	if z.Large == nil {
		if _, score, found = z.small().find(member); found {
			rank, _ = z.small().seek(&probe{score: score, member: member, tie: beforeMember})
		}
		return rank, score, found
	}
	l := z.large()
	item := l.table.Get(dict.Hash(member), member)
	if item.None() {
		return 0, 0, false
	}
	return l.tree.rankOf(item), scoreOf(item), true
}

// Set gives a member a score, and reports whether it added the member or updated
// it. Setting the score that it already has is neither.
func (z *ZSet) Set(member []byte, score float64) (added, updated bool) {
	score = checked(score)
	if z.Large == nil {
		s := z.small()
		switch off, old, found := s.find(member); {
		case found && old == score:
			return false, false
		case found:
			z.Edit.Changes++
			z.Packed = s.move(off, member, score)
			return false, true
		case s.hasRoom(member):
			z.Edit.Changes++
			z.Packed = s.add(member, score)
			return true, false
		}
		z.Packed, z.Large = nil, copyOf(z)
	}
	return z.large().set(member, score, z.Edit)
}

// Remove deletes a member, and reports whether it was there.
func (z *ZSet) Remove(member []byte) bool {
	if z.Large != nil {
		return z.large().remove(member, z.Edit)
	}
	off, _, found := z.small().find(member)
	if found {
		z.Edit.Changes++
		z.Packed = z.small().Delete(off, 2)
	}
	return found
}

// RemoveRange deletes the members in a range of ranks, and returns how many.
func (z *ZSet) RemoveRange(from, to int) int {
	from, to = max(from, 0), min(to, z.Len())
	if from >= to {
		return 0
	}
	z.Edit.Changes += to - from
	if z.Large != nil {
		z.large().removeRange(from, to, z.Edit.Undo)
	} else {
		z.Packed = z.small().Delete(z.small().offset(from), 2*(to-from))
	}
	return to - from
}

// At returns the member with a rank, which must exist.
func (z *ZSet) At(rank int) (member []byte, score float64) {
	if z.Large != nil {
		return split(z.large().tree.at(rank))
	}
	return z.small().pair(z.small().offset(rank))
}

// Range yields the members in a range of ranks, from the highest down if reverse is set.
func (z *ZSet) Range(from, to int, reverse bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) { z.walk(from, to, reverse, yield) }
}

func (z *ZSet) walk(from, to int, reverse bool, yield func([]byte, float64) bool) {
	switch from, to = max(from, 0), min(to, z.Len()); {
	case from >= to:
	case z.Large == nil:
		z.small().walk(from, to, reverse, yield)
	case reverse:
		z.large().tree.descend(from, to, yield)
	default:
		z.large().tree.ascend(from, to, yield)
	}
}

// Random picks from a set that is not empty, each member with the same probability.
func (z *ZSet) Random() (member []byte, score float64) {
	if z.Large != nil {
		return split(z.large().table.Random())
	}
	return z.At(rand.IntN(z.Len()))
}

// Sample yields n distinct, fairly chosen members, or all if there are fewer.
// Meanwhile the set must not change.
func (z *ZSet) Sample(n int) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		if z.Large != nil {
			z.large().table.Sample(n)(func(item dict.Item) bool { return yield(split(item)) })
			return
		}
		selection := dict.Selection{Want: n, Left: z.Len()}
		for member, score := range z.small().Pairs() {
			if selection.Take() && !yield(member, decodeScore(score)) {
				return
			}
		}
	}
}

// Scan visits some members, perhaps none, and returns the cursor to go on from,
// with the guarantees of dict.Table.Scan. It visits a packed set whole.
func (z *ZSet) Scan(cursor uint32, visit func(member []byte, score float64)) (next uint32) {
	if z.Large != nil {
		return z.large().table.Scan(cursor, func(item dict.Item) { visit(split(item)) })
	}
	for member, score := range z.small().Pairs() {
		visit(member, decodeScore(score))
	}
	return 0
}

// checked stops a NaN before it can break the order.
func checked(score float64) float64 {
	if math.IsNaN(score) {
		panic("zset: the score is NaN")
	}
	return score
}
