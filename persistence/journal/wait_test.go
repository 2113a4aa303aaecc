package journal

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gatedSink ends each sync when the test sends its result.
type gatedSink struct{ results chan error }

func (gatedSink) Write([]byte, bool) error { return nil }
func (s gatedSink) Sync() error            { return <-s.results }
func (gatedSink) Reserve() error           { return nil }
func (gatedSink) Finish() error            { return nil }
func (gatedSink) Discard()                 {}

type clients struct {
	*Writer
	gatedSink
	t                    *testing.T
	acknowledged, failed atomic.Int32
}

func newClients(t *testing.T) *clients {
	c := &clients{Writer: NewWriter(), gatedSink: gatedSink{make(chan error)}, t: t}
	c.Switch(c.gatedSink)
	c.Supersede(c.gatedSink)
	c.SetSyncAlways(true)
	t.Cleanup(func() { close(c.results) })
	return c
}

// write has n clients write and wait, one after the other.
func (c *clients) write(n int) {
	for range n {
		c.wait(c.set("k"))
	}
}

// set returns the offset to wait for.
func (c *clients) set(name string) int64 {
	var record Record
	record.Add(0, []byte("SET"), []byte(name), nil)
	return c.Append(&record)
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

// slowSink takes a millisecond for a sync.
type slowSink struct{ gatedSink }

func (slowSink) Sync() error {
	time.Sleep(time.Millisecond)
	return nil
}

func TestSteadyClientsShareASyncAndALoneOneNeverWaits(t *testing.T) {
	const writes, pause = 200, 50 * time.Microsecond
	for n, slack := range map[int]time.Duration{1: 0, 20: 2 * busyStreak * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			c, began := newClients(t), time.Now()
			c.Switch(slowSink{})
			c.Supersede(slowSink{})
			var group sync.WaitGroup
			for i := range n {
				group.Go(func() {
					for range writes {
						time.Sleep(pause)
						assert.NoError(t, c.WaitDurable(c.set(strconv.Itoa(i))))
					}
				})
				time.Sleep(pause)
			}
			group.Wait()
			// In two groups that take turns, they would need twice as long.
			require.LessOrEqual(t, time.Since(began), writes*(time.Millisecond+pause)+slack)
		})
	}
}

// keepingSink keeps a copy of what it is given, and notes where each batch lay.
type keepingSink struct {
	slowSink
	stream  []byte
	batches []*byte
}

func (s *keepingSink) Write(batch []byte, _ bool) error {
	s.stream, s.batches = append(s.stream, batch...), append(s.batches, &batch[0])
	return nil
}

func TestALargeRecordIsWrittenInOrderWithoutACopy(t *testing.T) {
	j, sink := NewWriter(), new(keepingSink)
	j.Switch(sink)
	var encoder Encoder
	var want []byte
	add := func(db int, sizes ...int) *Record {
		record := &Record{LastUse: db == 1}
		for _, size := range sizes {
			record.Add(db, []byte("SET"), []byte("k"), make([]byte, size))
		}
		head, tail := encoder.Frame(record)
		want = slices.Concat(want, head, record.Data, tail)
		require.EqualValues(t, len(want), j.Append(record))
		return record
	}
	add(0, 1)
	large := add(0, LargeRecord)
	before := string(large.Data)
	add(0, LargeRecord, 2)
	add(1, LargeRecord)
	add(1, 3)
	require.NoError(t, j.WaitDurable(j.End()))
	require.Len(t, sink.stream, len(want))
	assert.True(t, slices.Contains(sink.batches, &large.Data[0]))

	add(1, LargeRecord)
	add(1, 4)
	j.Switch(nil)
	require.NoError(t, j.Flush())
	assert.True(t, slices.Equal(want, sink.stream))
	assert.True(t, before == string(large.Data), "the record's memory was used again")
}
