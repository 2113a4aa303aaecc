package keyspace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/hashslot"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/persistence/journal"
)

// fixture is a keyspace with a clock that the test moves and a journal in memory.
type fixture struct {
	*Keyspace
	now     atomic.Int64
	end     atomic.Int64
	records chan string
	events  []string
}

func newFixture() *fixture {
	f := &fixture{records: make(chan string, 100)}
	f.now.Store(1_000_000)
	f.Keyspace = New(Options{
		Databases: 2,
		Now:       func() time.Time { return time.UnixMilli(f.now.Load()) },
		Journal:   f,
		Observer:  func(_ *Tx, c Change) { f.events = append(f.events, c.Event+" "+string(c.Key)) },
	})
	return f
}

func (f *fixture) Enabled() bool { return true }
func (f *fixture) End() int64    { return f.end.Load() }
func (f *fixture) Append(e *journal.Record) int64 {
	select {
	case f.records <- strings.ReplaceAll(string(e.Data), "\r\n", " "):
	default:
	}
	return f.end.Add(int64(len(e.Data)))
}

func (f *fixture) lockAll(t *testing.T) *Tx {
	tx := f.NewTx()
	tx.WantAll()
	require.NoError(t, tx.Lock())
	return tx
}

// contents describes every key, and checks the counters and expiry index on the way.
func contents(t *testing.T, tx *Tx) map[string]string {
	all := map[string]string{}
	for index, d := range tx.ks.databases {
		var counted delta
		for i := range d.shards {
			s := &d.shards[i]
			counted.memory += s.overhead()
			due := 0
			for e := range s.table.All() {
				counted.keys++
				counted.memory += e.memory()
				if e.deadline() != NoDeadline {
					counted.volatile++
				}
				if e.due() != NoDeadline {
					due++
					at := indexPosition(e)
					require.True(t, s.expiryIndex.at(at) == e && s.expiryIndex.blocks[at/blockEntries].own <= e.due() && tx.ks.stripes[i].nextDue.Load() <= e.due())
				}
				all[fmt.Sprint(index, " ", string(e.Key()))] = fmt.Sprint(e.deadline(), describe(e))
			}
			if s.expiryIndex.count != due {
				require.Fail(t, "stray expiryIndex")
			}
		}
		pending := tx.deltaOf(d)
		require.Equal(t, counted, delta{nil,
			int(d.keys.Load()) + pending.keys, int(d.volatile.Load()) + pending.volatile, int(d.memory.Load()) + pending.memory})
	}
	return all
}

func describe(e *entry) []string {
	v := e.value()
	if e.typ() == value.String {
		return []string{string((*str.String)(&v).Bytes())}
	}
	h := (*hash.Hash)(&v)
	var fields []string
	for field, content := range h.All() {
		fields = append(fields, fmt.Sprint(string(field), "=", string(content), "@", h.Deadline(field)))
	}
	slices.Sort(fields)
	return fields
}

func randomWrite(r *rand.Rand, tx *Tx) {
	key := func() []byte {
		return []byte([]string{"a", "b", "{a}1", "{a}2", "", strings.Repeat("k", 300)}[r.IntN(6)])
	}
	text := func() []byte {
		return []byte(strings.Repeat(fmt.Sprint(r.IntN(10)), []int{0, 1, 9, 70, 700, 40_000}[r.IntN(6)]))
	}
	deadline := []int64{NoDeadline, tx.Now() + r.Int64N(30)}[r.IntN(2)]
	db := tx.DB(r.IntN(2))
	switch n := r.IntN(40); {
	case n < 5:
		db.PutString(key(), text(), deadline, "set")
	case n < 7:
		db.PutString(key(), text(), KeepDeadline, "set")
	case n < 12:
		_ = db.EditString(key(), "setrange", func(s *str.String) error {
			b := text()
			copy(s.Window(r.IntN(50), len(b)), b)
			return nil
		})
	case n < 28:
		_ = db.EditHash(key(), "hset", func(h *hash.Hash) error {
			if field := []byte{byte('a' + r.IntN(3))}; n < 22 {
				h.Set(field, text())
			} else if n < 24 {
				h.SetDeadline(field, deadline)
			} else {
				h.Delete(field)
			}
			return nil
		})
	case n < 31:
		db.SetDeadline(key(), deadline, "expire")
	case n < 35:
		db.Delete(key(), "del")
	case n < 38:
		if from := key(); db.Peek(from).Exists() {
			db.Move(from, tx.DB(r.IntN(2)), key(), "from", "to")
		}
	case n < 39:
		db.Swap(tx.DB(1 - db.index))
	default:
		db.Flush()
	}
}

func TestRollbackRestoresEverySavepoint(t *testing.T) {
	f, r := newFixture(), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		tx := f.lockAll(t)
		var savepoints []Savepoint
		var states []map[string]string
		for range r.IntN(4) {
			savepoints, states = append(savepoints, tx.Savepoint()), append(states, contents(t, tx))
			for range r.IntN(12) {
				randomWrite(r, tx)
			}
		}
		for i := len(savepoints) - 1; i >= 0; i-- {
			if r.IntN(2) == 0 {
				tx.RollbackTo(savepoints[i])
				require.Equal(t, states[i], contents(t, tx))
			}
			randomWrite(r, tx)
		}
		tx.Commit()
		if f.now.Add(r.Int64N(10)); r.IntN(4) == 0 {
			tx.Sweep()
		}
	}
}

func TestOthersSeeNothingOfWhatWasUndone(t *testing.T) {
	f := newFixture()
	f.SetObserved(true)
	tx := f.lockAll(t)
	for _, key := range []string{"undone", "kept"} {
		savepoint := tx.Savepoint()
		tx.DB(0).PutString([]byte(key), nil, NoDeadline, "set")
		tx.DB(0).Record([]byte(key))
		tx.OnCommit(func() { f.events = append(f.events, "after "+key) })
		if key == "undone" {
			tx.RollbackTo(savepoint)
		}
	}
	keys, _ := f.Size(0)
	assert.Zero(t, keys)
	assert.Empty(t, f.events)
	tx.Commit()
	assert.Equal(t, []string{"new kept", "set kept", "after kept"}, f.events)
	assert.Equal(t, "*1 $4 kept ", <-f.records)
}

func TestSweepRemovesJustWhatIsDue(t *testing.T) {
	f := newFixture()
	tx := f.lockAll(t)
	for i := range int64(1000) {
		tx.DB(1).PutString(fmt.Append(nil, "{tag}", i), nil, tx.Now()+1+i*7919%1000, "set")
	}
	tx.DB(1).SetDeadline([]byte("{tag}0"), tx.Now()+5000, "expire")
	tx.Commit()
	for _, want := range []int64{502, 2, 1} {
		f.now.Add(500)
		for tx.Sweep() {
			continue
		}
		keys, _ := f.Size(1)
		assert.Equal(t, want, keys)
	}
	assert.EqualValues(t, 999, f.Stats().Expired)
}

func TestReaderDependsOnTheWriteItSaw(t *testing.T) {
	f := newFixture()
	seen := func(key string, write bool) int64 {
		tx := f.NewTx()
		tx.Want([]byte(key))
		require.NoError(t, tx.Lock())
		if write {
			tx.DB(0).Record([]byte("SET"))
		}
		tx.Commit()
		return tx.Seen()
	}
	written := seen("a", true)
	assert.Positive(t, written)
	assert.Equal(t, written, seen("a", false))
	assert.Zero(t, seen("b", false))
}

func TestSlotIsRedisClusters(t *testing.T) {
	for key, want := range map[string]int{"123456789": 0x31c3, "foo": 12182, "x{foo}y{z}": 12182, "": 0, "somekey": 11058} {
		assert.Equal(t, want, hashslot.Of([]byte(key)), key)
	}
	assert.NotEqual(t, hashslot.Of([]byte("{}foo")), hashslot.Of([]byte("{}bar")))
}
