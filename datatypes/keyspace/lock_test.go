package keyspace

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fixture) lock(keys ...string) (*Tx, error) {
	tx := f.NewTx()
	for _, key := range keys {
		tx.Want([]byte(key))
	}
	return tx, tx.Lock()
}

func add(db DB, key []byte, amount int) int {
	b, _, _ := db.String(key)
	n, _ := strconv.Atoi(string(b))
	db.PutString(key, []byte(strconv.Itoa(n+amount)), NoDeadline, "set")
	return n + amount
}

func TestEveryWayOfLockingIsExclusive(t *testing.T) {
	f := newFixture()
	accounts := [][]byte{[]byte("a"), []byte("b"), []byte("c"), []byte("d")}
	var workers sync.WaitGroup
	for seed := range uint64(8) {
		workers.Go(func() {
			r, tx := rand.New(rand.NewPCG(seed, 0)), f.NewTx()
			for range 500 {
				from, to, way := accounts[r.IntN(4)], accounts[r.IntN(4)], r.IntN(20)
				tx.Want(from)
				if way == 0 {
					tx.WantAll()
				} else if way > 10 {
					tx.Want(to)
				}
				for ; assert.NoError(t, tx.Lock()); tx.Restart() {
					tx.Savepoint()
					add(tx.DB(0), from, -1)
					if tx.Extend(to) == nil && (way != 1 || tx.ExtendAll() == nil) {
						break
					}
				}
				add(tx.DB(0), to, +1)
				if tx.HoldsAll() {
					total := 0
					for _, account := range accounts {
						total += add(tx.DB(0), account, 0)
					}
					assert.Zero(t, total)
				}
				tx.Commit()
			}
		})
	}
	workers.Wait()
}

func TestWaiterHoldsUpNobodyAndEndsWithBusy(t *testing.T) {
	f := newFixture()
	require.Less(t, stripeOf([]byte("a")), stripeOf([]byte("slow")), "the waiter must take the free key first")
	slow, err := f.lock("slow")
	require.NoError(t, err)

	refusals := make(chan error)
	go func() {
		_, err := f.lock("a", "slow")
		refusals <- err
	}()
	go func() {
		tx := f.NewTx()
		tx.WantAll()
		refusals <- tx.Lock()
	}()
	for range 2000 {
		tx, err := f.lock("a")
		require.NoError(t, err)
		tx.Commit()
	}
	slow.MarkBusy()
	assert.Equal(t, ErrBusy, <-refusals)
	assert.Equal(t, ErrBusy, <-refusals)
	assert.False(t, f.Stalled())

	slow.Commit()
	all := f.lockAll(t)
	all.MarkBusy()
	assert.True(t, f.Stalled())
	_, err = f.lock("a")
	assert.Equal(t, ErrBusy, err)
}

func TestSeveralLocksAreHadBesideHoldersThatNeverRest(t *testing.T) {
	f := newFixture()
	keys := []string{"a", "b", "c", "d"}
	var done atomic.Bool
	var holders sync.WaitGroup
	defer holders.Wait()
	defer done.Store(true)
	for i, key := range slices.Concat(keys, keys) {
		holders.Go(func() {
			for !done.Load() {
				tx, err := f.lock(key)
				assert.NoError(t, err)
				time.Sleep(time.Duration(10+i) * time.Millisecond)
				tx.Commit()
			}
		})
	}
	for range 3 {
		time.Sleep(20 * time.Millisecond)
		tx, err := f.lock(keys...)
		require.NoError(t, err)
		tx.Commit()
		f.lockAll(t).Commit()
	}
}

func TestUnlockedKeyPanics(t *testing.T) {
	tx, err := newFixture().lock("a")
	require.NoError(t, err)
	assert.Panics(t, func() { tx.DB(0).Peek([]byte("b")) })
}

func TestAWaitOutOfOrderStaysShort(t *testing.T) {
	f := newFixture()
	first, err := f.lock("a")
	require.NoError(t, err)
	defer first.Commit()
	require.True(t, first.take(gateLatch, forever))

	tx := f.NewTx()
	tx.Want([]byte("a"))
	require.True(t, tx.queueOn(Stripes-1))
	assert.Equal(t, stripeOf([]byte("a")), tx.takeWanted(time.Hour))
	tx.WantAll()
	assert.Equal(t, gateLatch, tx.takeWanted(time.Hour))
}
