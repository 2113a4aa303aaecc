package directory

import (
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/server/slots"
)

// Move is some slots that one shard is to give another.
type Move struct {
	From, To string
	Slots    slots.Set
}

// Plan returns the fewest moves that share all slots evenly among the current shards, but for
// the one with the ID leaving. One shard must remain. After some of them, it returns the rest.
func (d Directory) Plan(leaving string) (moves []Move) {
	staying := slices.DeleteFunc(d.Current(), func(s Shard) bool { return s.ID == leaving || s.Removed })
	shares := map[string]int{}
	for i, s := range staying {
		end := func(i int) int { return (2*i*slots.Count + len(staying)) / (2 * len(staying)) } // Rounded, as redis-cli has it.
		shares[s.ID] = end(i+1) - end(i)
	}
	var spare []int
	for _, s := range d.Current() {
		owned := d.SlotsOf(s.ID)
		spare = append(spare, slices.Collect(owned.All())[min(shares[s.ID], owned.Len()):]...)
	}
	slices.Sort(spare)
	for _, s := range staying {
		owned := d.SlotsOf(s.ID)
		lacks := max(shares[s.ID]-owned.Len(), 0)
		for _, slot := range spare[:lacks] {
			from := d.Owner(slot)
			i := slices.IndexFunc(moves, func(m Move) bool { return m.From == from && m.To == s.ID })
			if i < 0 {
				i, moves = len(moves), append(moves, Move{From: from, To: s.ID})
			}
			moves[i].Slots.Add(slot)
		}
		spare = spare[lacks:]
	}
	return moves
}

// BatchSlots is how many slots move at once, at most. Each batch costs four commits.
const BatchSlots = 512

// Batch returns count slots of a set, or all that it has. It picks those that share lock
// stripes, as finding a slot's keys takes a walk through its whole stripe.
func Batch(set slots.Set, count int) (batch slots.Set) {
	for stripe := range keyspace.Stripes {
		for slot := stripe; slot < slots.Count && count > 0; slot += keyspace.Stripes {
			if set.Has(slot) {
				batch.Add(slot)
				count--
			}
		}
	}
	return batch
}
