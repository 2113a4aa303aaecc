package keyspace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
)

// eachKey calls use on n keys of a database, each named by format and its number.
func (f *fixture) eachKey(t *testing.T, db int, format string, n int, use func(DB, []byte)) {
	tx := f.lockAll(t)
	for i := range n {
		use(tx.DB(db), fmt.Appendf(nil, format, i))
	}
	tx.Commit()
}

func (f *fixture) fill(t *testing.T, db int, format string, n int, deadline int64) {
	f.eachKey(t, db, format, n, func(db DB, key []byte) { db.PutString(key, key, deadline, "set") })
}

func (f *fixture) surviving(t *testing.T, db int, format string, n int) (found int) {
	f.eachKey(t, db, format, n, func(db DB, key []byte) {
		if db.Peek(key).Exists() {
			found++
		}
	})
	return found
}

func (f *fixture) pass(d time.Duration) {
	f.now.Add(d.Milliseconds())
	f.advanceAccessClock()
}

func (f *fixture) evict(t *testing.T, n int) *Evictor {
	ev := f.NewEvictor()
	for range n {
		require.Equal(t, Evicted, ev.Evict())
	}
	return ev
}

func TestEvictionIsFairToTagsAndDatabases(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Ranking: Random, Samples: 1})
	f.fill(t, 0, "{tag}%d", 8000, NoDeadline)
	f.fill(t, 0, "spread%d", 1000, NoDeadline)
	f.fill(t, 1, "{tag}%d", 1000, NoDeadline)
	f.evict(t, 5000)
	assert.InDelta(t, 4000, f.surviving(t, 0, "{tag}%d", 8000), 200)
	assert.InDelta(t, 500, f.surviving(t, 0, "spread%d", 1000), 120)
	assert.InDelta(t, 500, f.surviving(t, 1, "{tag}%d", 1000), 120)

	assert.Equal(t, Exhausted, f.evict(t, 5000).Evict())
	assert.Zero(t, f.Memory())
}

func TestEachRankingSparesWhatItValues(t *testing.T) {
	const soon, late = 1 << 40, 1 << 41
	read := func(db DB, key []byte) { db.Lookup(key) }
	write := func(db DB, key []byte) { db.SetDeadline(key, late, "expire") }
	for ranking, uses := range map[Ranking][2]func(DB, []byte){ // Of the valued keys, and later of the others.
		LRU: {read, func(db DB, key []byte) { db.Inspect(key) }},
		LRM: {write, read},
		TTL: {write, read},
		LFU: {func(db DB, key []byte) { read(db, key); read(db, key) }, read},
	} {
		f := newFixture()
		f.SetPolicy(Policy{Ranking: ranking, Samples: 5})
		f.fill(t, 0, "valued%d", 1000, soon)
		f.fill(t, 1, "other%d", 1000, soon)
		f.pass(time.Second)
		f.eachKey(t, 0, "valued%d", 1000, uses[0])
		f.pass(time.Second)
		f.eachKey(t, 1, "other%d", 1000, uses[1])
		f.evict(t, 700)
		assert.Greater(t, f.surviving(t, 0, "valued%d", 1000), 970, "ranking %d", ranking)
	}
}

func TestBatchedSamplesStillFindTheOldKeys(t *testing.T) {
	const many = 2 * keysPerBatched
	for _, volatileOnly := range []bool{false, true} {
		f := newFixture()
		f.SetPolicy(Policy{VolatileOnly: volatileOnly, Samples: 5})
		f.fill(t, 0, "old%d", many/2, 1<<40)
		f.pass(time.Second)
		f.fill(t, 0, "{tag}%d", many/2+1000, 1<<40)
		f.evict(t, 4000)
		assert.Greater(t, f.surviving(t, 0, "{tag}%d", many/2+1000), many/2+950)
	}
}

func TestVolatileEvictionFindsTheFewKeysWithADeadline(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{VolatileOnly: true, Samples: 5})
	f.fill(t, 0, "kept%d", 3000, NoDeadline)
	f.eachKey(t, 1, "hash%d", 3000, func(db DB, key []byte) {
		require.NoError(t, db.EditHash(key, "hset", func(h *hash.Hash) error {
			h.Set(key, key)
			h.SetDeadline(key, 1<<40)
			return nil
		}))
	})
	f.fill(t, 1, "volatile%d", 5, 1<<40)
	assert.Equal(t, Exhausted, f.evict(t, 5).Evict())
	assert.Equal(t, 6000, f.surviving(t, 0, "kept%d", 3000)+f.surviving(t, 1, "hash%d", 3000))
}

func TestEvictionPassesOverLockedKeys(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Samples: 5})
	f.fill(t, 0, "{locked}%d", 5000, NoDeadline)
	f.fill(t, 0, "free%d", 3, NoDeadline)
	ev := f.evict(t, 1)
	free := f.surviving(t, 0, "free%d", 3)
	holder := f.NewTx()
	holder.Want([]byte("{locked}"))
	require.NoError(t, holder.Lock())
	for range free {
		require.Equal(t, Evicted, ev.Evict())
	}
	assert.Equal(t, Contended, ev.Evict())
	holder.Commit()
	assert.Equal(t, Evicted, ev.Evict())

	f.PauseExpiry(true)
	assert.Equal(t, Contended, ev.Evict())
	f.PauseExpiry(false)

	holder = f.lockAll(t)
	assert.Equal(t, Contended, ev.Evict())
	holder.Commit()
}

func TestEvictionIsJournaledAndAnnounced(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Samples: 5})
	f.fill(t, 1, "k%d", 1, NoDeadline)
	f.SetObserved(true)
	f.evict(t, 1)
	assert.Equal(t, []string{"evicted k0"}, f.events)
	assert.Equal(t, "*2 $3 DEL $2 k0", strings.TrimSpace(<-f.records))
}

func TestCountsOfUsesGrowSlowlyAndDecay(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Ranking: LFU, LogFactor: 10, DecayMinutes: 2})
	f.fill(t, 0, "k%d", 1, NoDeadline)
	countAfter := func(reads int) (count int) {
		f.eachKey(t, 0, "k%d", 1, func(db DB, key []byte) {
			for range reads {
				db.Lookup(key)
			}
			count = db.Frequency(db.Peek(key))
		})
		return count
	}
	assert.Equal(t, newCount, countAfter(0))
	count := countAfter(10_000)
	assert.InDelta(t, 50, count, 25)
	f.pass(10 * time.Minute)
	assert.Equal(t, count-5, countAfter(0))
}
