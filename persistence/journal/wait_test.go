package journal

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/keyspace"
)

// gatedSink ends each sync when the test sends its result.
type gatedSink struct{ results chan error }

func (gatedSink) Write([]byte) error { return nil }
func (s gatedSink) Sync() error      { return <-s.results }
func (gatedSink) Reserve() error     { return nil }
func (gatedSink) Finish() error      { return nil }
func (gatedSink) Discard()           {}

type clients struct {
	*Journal
	gatedSink
	t                    *testing.T
	tx                   *keyspace.Tx
	acknowledged, failed atomic.Int32
}

func newClients(t *testing.T) *clients {
	c := &clients{Journal: New(), gatedSink: gatedSink{make(chan error)}, t: t}
	c.tx = keyspace.New(keyspace.Options{Databases: 1, Now: time.Now, Journal: c.Journal}).NewTx()
	c.Switch(c.gatedSink)
	c.Supersede(c.gatedSink)
	c.SetSyncAlways(true)
	t.Cleanup(func() { close(c.results) })
	return c
}

// write has n clients write and wait, one after the other.
func (c *clients) write(n int) {
	for range n {
		key := []byte("k")
		c.tx.Want(key)
		require.NoError(c.t, c.tx.Lock())
		c.tx.DB(0).PutString(key, nil, keyspace.NoDeadline, "set")
		c.tx.DB(0).Record([]byte("SET"), key, nil)
		c.tx.Commit()
		c.wait(c.End())
	}
}

func (c *clients) wait(offset int64) {
	go func() {
		if c.WaitDurable(offset) == nil {
			c.acknowledged.Add(1)
		} else {
			c.failed.Add(1)
		}
	}()
	synctest.Wait()
}

// sync ends a sync, and returns how many clients have had each outcome.
func (c *clients) sync(result error) [2]int32 {
	c.results <- result
	synctest.Wait()
	return [2]int32{c.acknowledged.Load(), c.failed.Load()}
}

func TestASyncReleasesJustTheClientsThatItCovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClients(t)
		c.write(1)
		c.wait(c.End()) // A reader of that write.
		c.write(5)
		require.Equal(t, [2]int32{2, 0}, c.sync(nil))
		c.write(3)
		require.Equal(t, [2]int32{7, 0}, c.sync(nil))
		require.Equal(t, [2]int32{10, 0}, c.sync(nil))
	})
}

func TestAFailedSyncFailsEveryWaitingClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClients(t)
		c.write(4)
		require.Equal(t, [2]int32{1, 0}, c.sync(nil))
		c.write(3)
		require.Equal(t, [2]int32{1, 6}, c.sync(errors.New("broken")))
	})
}
