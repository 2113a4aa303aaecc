package keyspace

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

// fill gives the stripe of "{a}" more keys than one step visits.
func fill(tx *Tx) {
	for i := range 2 * stepKeys {
		tx.DB(0).PutString(fmt.Append(nil, "{a}", i), []byte("old"), NoDeadline, "set")
	}
}

func TestASnapshotIsOneMomentWhateverFollows(t *testing.T) {
	f, r := newFixture(), rand.New(rand.NewPCG(3, 4))
	disturb := func() {
		tx := f.lockAll(t)
		start := tx.Savepoint()
		for range r.IntN(6) {
			randomWrite(r, tx)
			if key := fmt.Append(nil, "{a}", r.IntN(4*stepKeys)); r.IntN(2) == 0 {
				tx.DB(0).Delete(key, "del")
			} else {
				tx.DB(0).PutString(key, fmt.Append(nil, r.Int()), NoDeadline, "set")
			}
		}
		if r.IntN(3) == 0 {
			tx.RollbackTo(start)
		}
		tx.Commit()
		f.now.Add(r.Int64N(10))
		tx.Sweep()
	}

	for round := range 100 {
		tx := f.lockAll(t)
		fill(tx)
		tx.Commit()
		disturb()

		got := map[string]string{}
		keep := func(db int, it Item) {
			name := fmt.Sprint(db, " ", string(it.Key()))
			require.Empty(t, got[name], "seen twice")
			got[name] = fmt.Sprint(it.Deadline(), describe(it.entry))
		}
		tx = f.lockAll(t)
		want, snapshot := contents(t, tx), tx.Snapshot(keep)
		tx.Commit()
		if disturb(); round%5 == 0 { // The next one must find no marks left over.
			snapshot.Abandon()
			continue
		}
		for snapshot.Step(keep) {
			disturb()
		}
		require.Equal(t, want, got)
	}
}

func TestASnapshotPassesOverALockedStripe(t *testing.T) {
	f := newFixture()
	tx := f.lockAll(t)
	keys := []string{"a", "b", "c", "d"}
	for _, key := range keys {
		tx.DB(0).PutString([]byte(key), nil, NoDeadline, "set")
	}
	tx.Commit()
	tx = f.lockAll(t)
	snapshot := tx.Snapshot(func(int, Item) { t.Error("nothing was written") })
	tx.Commit()

	slow, err := f.lock("a")
	require.NoError(t, err)
	var seen []string
	visit := func(_ int, it Item) { seen = append(seen, string(it.Key())) }
	for range 2 * len(keys) {
		require.True(t, snapshot.Step(visit))
	}
	require.ElementsMatch(t, keys[1:], seen)
	slow.Commit()
	for snapshot.Step(visit) {
		continue
	}
	require.ElementsMatch(t, keys, seen)
}

func TestOnlyItsWriterWaitsWhileALargeValueIsVisited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, key, old := newFixture(), []byte("{a}large"), make([]byte, LargeItem)
		tx := f.lockAll(t)
		tx.DB(0).PutString(key, old, NoDeadline, "set")
		tx.Commit()
		tx = f.lockAll(t)
		snapshot := tx.Snapshot(func(int, Item) { t.Error("the walk came first") })
		tx.Commit()

		var writes atomic.Int32
		write := func(key []byte) {
			tx, _ := f.lock(string(key))
			defer tx.Commit()
			if tx.DB(0).EditString(key, "set", func(s *str.String) error { s.Window(0, 1)[0] = 1; return nil }) == nil {
				writes.Add(1)
			}
		}
		snapshot.Step(func(_ int, it Item) {
			write([]byte("{a}other"))
			go write(key)
			synctest.Wait()
			require.EqualValues(t, 1, writes.Load())
			require.Equal(t, old, (*str.String)(new(it.Value())).Bytes())
		})
		synctest.Wait()
		require.EqualValues(t, 2, writes.Load())
	})
}

func TestLoadedKeysAreCountedAndExpire(t *testing.T) {
	f := newFixture()
	tx := f.lockAll(t)
	fill(tx)
	tx.Commit()

	add := func(part *LoaderPart, db int, key string, deadline int64) error {
		return part.Add(db, []byte(key), value.String, str.Of([]byte("v")), deadline, Usage{IdleSeconds: 7})
	}
	loader, doubled := f.NewLoader(3), f.NewLoader(2)
	require.NoError(t, add(loader.Parts[0], 1, "lasting", NoDeadline))
	require.NoError(t, add(loader.Parts[2], 1, "past", 5))
	require.ErrorContains(t, add(loader.Parts[0], 2, "far", 5), "databases")
	require.NoError(t, loader.Finish())
	for i := range 10*pageKeys + 1 {
		require.NoError(t, add(doubled.Parts[i%3/2], 1, fmt.Sprint("{tag}", i%(10*pageKeys)), NoDeadline))
	}
	require.ErrorContains(t, doubled.Finish(), `"{tag}0" occurs twice`)

	tx = f.lockAll(t)
	tx.Install(loader)
	require.Equal(t, map[string]string{"1 lasting": "0 [v]", "1 past": "5 [v]"}, contents(t, tx))
	require.Equal(t, Usage{IdleSeconds: 7}, f.Usage(tx.DB(1).Peek([]byte("lasting"))))
	tx.Commit()
	tx.Sweep()
	keys, _ := f.Size(1)
	require.EqualValues(t, 1, keys)
}
