package keyspace

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
)

const dueFields = 5 * sweepBatch

// withDueFields stores a hash whose fields are due, except for some that last.
func withDueFields(t *testing.T, lasting int) (f *fixture, key []byte) {
	f, key = newFixture(), []byte("h")
	tx := f.lockAll(t)
	require.NoError(t, tx.DB(0).EditHash(key, "hset", func(h *hash.Hash) error {
		for i := range dueFields + lasting {
			field := []byte(strconv.Itoa(i))
			h.Set(field, field)
			h.SetDeadline(field, f.now.Load()+int64(i/dueFields*100))
		}
		return nil
	}))
	tx.Commit()
	f.now.Add(1)
	return f, key
}

func TestASweepRemovesFieldsInBatches(t *testing.T) {
	f, key := withDueFields(t, 3)
	sweeper := f.NewTx()
	for want := sweepBatch; want <= dueFields; want += sweepBatch {
		require.True(t, sweeper.Sweep())
		require.EqualValues(t, want, f.Stats().ExpiredFields)
	}
	assert.False(t, sweeper.Sweep())
	tx := f.lockAll(t)
	h, _ := tx.DB(0).Hash(key)
	assert.Equal(t, 3, h.Len())
	contents(t, tx)
}

func TestAWhollyExpiredHashGoesInOneStep(t *testing.T) {
	f, _ := withDueFields(t, 0)
	f.SetObserved(true)
	assert.False(t, f.NewTx().Sweep())
	assert.Equal(t, []string{"hexpired h", "del h"}, f.events)
	assert.Equal(t, "*2 $3 DEL $1 h ", <-f.records)
	assert.Equal(t, Stats{ExpiredFields: dueFields}, f.Stats())
}

func TestALookupSeesNoDueFieldAndCanBeUndone(t *testing.T) {
	for _, lasting := range []int{0, 3} {
		f, key := withDueFields(t, lasting)
		tx := f.lockAll(t)
		before := contents(t, tx)
		start := tx.Savepoint()
		h, _ := tx.DB(0).Hash(key)
		assert.Equal(t, lasting, h.Len())
		assert.Zero(t, tx.Writes())
		tx.RollbackTo(start)
		assert.Equal(t, before, contents(t, tx))
		tx.Commit()
		assert.Zero(t, f.Stats().ExpiredFields)
	}
}

// A snapshot encodes a large hash without its lock, so it may look at any moment.
func TestAReadThatMayNotExpireLeavesTheHashAlone(t *testing.T) {
	for name, freeze := range map[string]func(*fixture){
		"replica": func(f *fixture) { f.SetReplica(true) },
		"paused":  func(f *fixture) { f.expiryPaused.Store(true) },
	} {
		f, key := withDueFields(t, 3)
		freeze(f)
		tx := f.lockAll(t)
		tx.readOnly = true
		h, _ := tx.DB(0).Hash(key)
		_, found := h.Get([]byte("0"))
		assert.False(t, found, name)
		assert.Equal(t, 3, h.Len(), name)
		stored := hash.Hash(tx.DB(0).Peek(key).entry.value())
		assert.Equal(t, dueFields+3, stored.Len(), name)
	}
}

func TestAReadRemovesOneBatchAndHidesTheRest(t *testing.T) {
	f, key := withDueFields(t, 3)
	tx := f.lockAll(t)
	tx.readOnly = true
	h, _ := tx.DB(0).Hash(key)
	assert.Equal(t, 3, h.Len())
	tx.Commit()
	assert.EqualValues(t, sweepBatch, f.Stats().ExpiredFields)
}
