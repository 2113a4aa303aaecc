package keyspace

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVacanciesArePassedOver(t *testing.T) {
	var v emptyStripes
	for stripe := range Stripes {
		v.add(stripe)
	}
	occupied := []int{0, 63, 64, 700, Stripes - 1}
	for _, stripe := range occupied {
		v.remove(stripe)
	}
	var visited []int
	for stripe := v.after(-1); stripe < Stripes; stripe = v.after(stripe) {
		visited = append(visited, stripe)
	}
	require.Equal(t, occupied, visited)
}

func TestScanFindsKeysInStripesThatWereVacant(t *testing.T) {
	f := newFixture()
	count := func(tx *Tx) (n int) {
		_, err := tx.DB(0).Scan(0, 1<<20, func(Item) { n++ })
		require.NoError(t, err)
		return n
	}
	require.Zero(t, count(f.NewTx()))

	const keys = 50
	tx := f.lockAll(t)
	for i := range keys {
		tx.DB(0).PutString(fmt.Append(nil, i), nil, NoDeadline, "set")
	}
	before := tx.Savepoint()
	for i := range keys {
		tx.DB(0).Delete(fmt.Append(nil, i), "del")
	}
	require.Zero(t, count(tx))
	tx.RollbackTo(before)
	require.True(t, tx.DB(0).RandomKey().Exists())
	tx.Commit()
	require.Equal(t, keys, count(f.NewTx()))
}

func TestScanVisitsEachKeyOnceAndLeavesNoLock(t *testing.T) {
	for _, keys := range []int{1, 40, 1500, 20_000} {
		f := newFixture()
		f.fill(t, 0, "%d", keys, NoDeadline)
		f.fill(t, 0, "{tag}%d", 300, NoDeadline)
		f.fill(t, 0, "due%d", 100, f.now.Load()+1)
		f.now.Add(2)
		for _, count := range []int{1, 10, scanBatch, 1000, math.MaxInt} {
			tx, seen, visits := f.NewTx(), map[string]bool{}, 0
			for cursor, more := uint64(0), true; more; more = cursor != 0 {
				var err error
				cursor, err = tx.DB(0).Scan(cursor, count, func(it Item) { seen[string(it.Key())], visits = true, visits+1 })
				require.NoError(t, err)
				require.Empty(t, tx.held.list)
			}
			require.Equal(t, [2]int{keys + 300, keys + 300}, [2]int{len(seen), visits}, "count %d", count)
		}
	}
}
