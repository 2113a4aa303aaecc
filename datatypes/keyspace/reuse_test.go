package keyspace

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

func TestEverySizeFitsItsClassAndReturnsToIt(t *testing.T) {
	free := newFreeLists()
	for size := 0; size <= value.MaxPacked; size += 1 + size/100 {
		content := bytes.Repeat([]byte{byte(size)}, size)
		e := free.newEntry([]byte("key"), value.String, str.Of(content), size%2 == 0)
		require.Equal(t, content, e.packed())
		require.Equal(t, -1, indexPosition(e))
		class, ok := sizeClassOf(len(e.image()))
		if !ok {
			continue
		}
		require.LessOrEqual(t, e.memory(), allocationSizes[class])
		free.recycle(e)
		require.Len(t, free[class].entries, 1)
	}
}

func TestAFullCacheAllocatesNoEntries(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Samples: 5})
	f.fill(t, 0, "{tag}old%04d", 500, NoDeadline)
	ev, tx, seen := f.evict(t, 1), f.NewTx(), map[*entry]bool{}
	for i := range 5000 {
		key := fmt.Appendf(nil, "{tag}new%04d", i)
		tx.Want(key)
		require.NoError(t, tx.Lock())
		tx.DB(0).PutString(key, key, NoDeadline, "set")
		seen[tx.DB(0).Peek(key).entry] = true
		tx.Commit()
		require.Equal(t, Evicted, ev.Evict())
	}
	assert.LessOrEqual(t, len(seen), 500)
}

func TestRemovedEntriesHoldUntilTheCommitEnds(t *testing.T) {
	f := newFixture()
	f.fill(t, 0, "k%d", 2, NoDeadline)
	f.SetObserved(true)
	tx := f.lockAll(t)
	db := tx.DB(0)
	removed, _, _ := db.String([]byte("k0"))
	db.Delete([]byte("k0"), "del")
	savepoint := tx.Savepoint()
	db.Delete([]byte("k1"), "del")
	db.PutString([]byte("k2"), []byte("v2"), NoDeadline, "set")
	tx.RollbackTo(savepoint)
	assert.Equal(t, "k0", string(removed))
	tx.Commit()
	assert.Equal(t, []string{"del k0"}, f.events)

	f.fill(t, 0, "n%d", 9, NoDeadline)
	assert.Equal(t, 1, f.surviving(t, 0, "k%d", 2), "the entry that the rollback put back was reused")
}

func TestAppendsSeldomMoveAString(t *testing.T) {
	f, seen := newFixture(), map[*entry]bool{}
	f.eachKey(t, 0, "%d", 100, func(db DB, _ []byte) {
		require.NoError(t, db.EditString([]byte("log"), "append", func(s *str.String) error {
			copy(s.Window(len(s.Bytes()), 10), "0123456789")
			return nil
		}))
		seen[db.Peek([]byte("log")).entry] = true
	})
	assert.Less(t, len(seen), 12)
}

// Each value repeats its key, so one that is seen in another key's entry shows.
func TestReuseBesideEveryKindOfReader(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Samples: 5})
	const keys, steps = 2 * minKeysToPrefetch, 3000
	f.fill(t, 0, "k%04d", keys, NoDeadline)
	check := func(it Item) {
		if v := it.Value().Packed; !bytes.Equal(v, bytes.Repeat(it.Key(), len(v)/5)) || it.Key()[0] != 'k' {
			t.Errorf("key %q holds %q", it.Key(), v)
		}
	}
	var workers sync.WaitGroup
	for seed := range uint64(2) {
		workers.Go(func() {
			tx, random := f.NewTx(), rand.New(rand.NewPCG(seed, 0))
			for range steps {
				db, key := tx.DB(0), fmt.Appendf(nil, "k%04d", random.IntN(keys))
				db.Prefetch([][]byte{key})
				tx.Want(key)
				assert.NoError(t, tx.Lock())
				tx.Savepoint()
				db.Delete(key, "del")
				db.PutString(key, bytes.Repeat(key, random.IntN(9)), int64(random.IntN(2))<<40, "set")
				if random.IntN(3) == 0 {
					tx.Rollback()
				}
				tx.Commit()
			}
		})
	}
	workers.Go(func() {
		ev := f.NewEvictor()
		for range steps {
			ev.Evict()
		}
	})
	workers.Go(func() {
		_, err := f.NewTx().DB(0).Scan(0, 2*keys, check)
		assert.NoError(t, err)
	})
	tx, visit := f.lockAll(t), func(_ int, it Item) { check(it) }
	snapshot := tx.Snapshot(visit)
	tx.Commit()
	for snapshot.Step(visit) {
		continue
	}
	workers.Wait()

	tx = f.lockAll(t)
	defer tx.Commit()
	contents(t, tx)
	_, err := tx.DB(0).Scan(0, 2*keys, check)
	require.NoError(t, err)
}
