package keyspace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

func TestEvictionFindsTheFewKeysThatAreNotSpared(t *testing.T) {
	const deadline = 1 << 41
	for _, policy := range []Policy{{Samples: 5}, {Samples: 5, VolatileOnly: true}, {Ranking: Random, Samples: 1}} {
		f := newFixture()
		f.SetPolicy(policy)
		f.SetSpareRules([]SpareRule{{KeyPrefix: "kept"}, {Type: value.String, StartsWith: "{tag}held"}})
		f.fill(t, 0, "kept%d", 5000, deadline)
		f.fill(t, 1, "{tag}held%d", 5000, deadline)
		ev := f.NewEvictor()
		evictsJust := func(n int) {
			t.Helper()
			for range n {
				require.Equal(t, Evicted, ev.Evict())
			}
			require.Equal(t, Exhausted, ev.Evict())
		}
		evictsJust(0)

		f.fill(t, 0, "spread%d", 3, deadline)
		f.fill(t, 1, "{tag}%d", 3, deadline)
		evictsJust(6)

		// A key that is overwritten in place stops being spared, unless that is undone.
		overwrite := func(db DB, key []byte) { db.PutString(key, []byte("other value"), deadline, "set") }
		f.eachKey(t, 1, "{tag}held%d", 2, overwrite)
		evictsJust(2)
		f.eachKey(t, 1, "{tag}held1%d", 5, func(db DB, key []byte) {
			before := db.tx.Savepoint()
			overwrite(db, key)
			db.Delete(key, "del")
			db.tx.RollbackTo(before)
		})
		evictsJust(0)

		f.SetSpareRules([]SpareRule{{KeyPrefix: "kept"}})
		evictsJust(4998)
		assert.Equal(t, 5000, f.surviving(t, 0, "kept%d", 5000))
	}
}

func TestEvictionQueuesForALockedStripe(t *testing.T) {
	f := newFixture()
	f.SetPolicy(Policy{Samples: 5})
	f.fill(t, 0, "{tag}%d", 1000, NoDeadline)
	holder, target := f.NewTx(), f.Memory()/2
	holder.Want([]byte("{tag}"))
	require.NoError(t, holder.Lock())
	excess := func() int64 { return f.Memory() - target }

	evicted, exhausted := f.NewEvictor().EvictQueuing(1000, excess, holder.Commit)
	assert.False(t, exhausted)
	assert.Less(t, evicted, 900)
	assert.LessOrEqual(t, f.Memory(), target)

	f.SetSpareRules([]SpareRule{{KeyPrefix: "{tag}"}})
	target = 0
	evicted, exhausted = f.NewEvictor().EvictQueuing(1000, excess, func() {})
	assert.True(t, exhausted)
	assert.Zero(t, evicted)
}
