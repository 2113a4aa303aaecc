package directory

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/slots"
)

func shard(number int) Shard {
	return Shard{ID: fmt.Sprint("shard", number), Number: number, Members: []Member{{ID: fmt.Sprint("node", number)}}}
}

func TestCopiesMergeIntoTheLatestInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	d := New(shard(0)).With(shard(1)).With(shard(2))
	copies, owners := []Directory{d}, map[int]string{}
	for range 100 {
		first, to := random.IntN(slots.Count), shard(random.IntN(3))
		set := slots.Range(first, min(first+random.IntN(4000), slots.Count-1))
		to.Term = random.Int64()
		d = d.Give(set, to.ID).With(to)
		for slot := range set.All() {
			owners[slot] = to.ID
		}
		copies = append(copies, d)
	}
	for slot, owner := range owners {
		require.Equal(t, owner, d.Owner(slot))
	}
	var merged Directory
	for _, i := range random.Perm(len(copies)) {
		merged = merged.Merge(copies[i])
		require.NoError(t, merged.Check(func(Member) error { return nil }))
	}
	require.Equal(t, d, merged)
}

func TestARemovalOutlastsLaterVersions(t *testing.T) {
	d, removed := New(shard(0)).With(shard(1)), shard(1)
	removed.Removed = true
	require.Len(t, d.Merge(Directory{Shards: []Shard{removed}}).Merge(d.With(shard(1))).Current(), 1)
}

func TestAPlanSharesEvenlyAndCanBeResumed(t *testing.T) {
	d := New(shard(0))
	carryOut := func(leaving string) (moved int) {
		for moves := d.Plan(leaving); len(moves) > 0; moves = d.Plan(leaving) {
			batch := Batch(moves[0].Slots, BatchSlots)
			require.Equal(t, batch, batch.Intersect(d.SlotsOf(moves[0].From)))
			d, moved = d.Give(batch, moves[0].To), moved+batch.Len()
		}
		return moved
	}
	for count := 2; count <= 12; count++ {
		d = d.With(shard(count - 1))
		require.InDelta(t, slots.Count/count, carryOut(""), 1)
		require.Less(t, len(d.Ranges), count*count, "the slots are scattered")
		for _, s := range d.Current() {
			require.InDelta(t, slots.Count/count, d.SlotsOf(s.ID).Len(), 1)
		}
	}
	require.Equal(t, d.SlotsOf("shard3").Len(), carryOut("shard3"))
	require.Zero(t, d.SlotsOf("shard3").Len())
}
