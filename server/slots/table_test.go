package slots_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/keyspace"
	"moonbase/server/servertest"
	"moonbase/server/shardtest"
	"moonbase/server/slots"
)

// The keys {a}… are in slot 15495 and {b}… in 3300.
const movedA = "-MOVED 15495 10.0.0.9:7000"

var slotA = slots.Range(15495, 15495)

// member is a shard's leader, with a connection to it.
type member struct {
	*servertest.Conn
	t     *testing.T
	shard *shardtest.Shard
	node  *shardtest.Node
}

func start(t *testing.T, members int, args ...string) member {
	shard := shardtest.Start(t, members, append([]string{"--cluster-node-timeout", "1000"}, args...)...)
	node := shard.Leader()
	return member{node.Dial(), t, shard, node}
}

func (m member) install(table slots.Table) {
	table.Owner = func(int) string { return "10.0.0.9:7000" }
	require.NoError(m.t, m.node.Engine().SetSlots(m.t.Context(), table))
}

func (m member) serveAll() { m.install(slots.Table{Served: slots.All(), Strict: true}) }
func (m member) holdA()    { m.install(slots.Table{Served: slots.All(), Held: slotA}) }
func (m member) releaseA() { m.install(slots.Table{Served: slots.All().Minus(slotA)}) }

// expect takes requests, each followed by its reply.
func (m member) expect(lines ...string) {
	m.t.Helper()
	for i := 0; i < len(lines); i += 2 {
		require.Equal(m.t, lines[i+1], servertest.OneLine(m.Say(lines[i])+"\r\n"), lines[i])
	}
}

// send sends a request on a new connection, and returns a function that awaits the reply.
func (m member) send(args ...string) func() string {
	c := m.node.Dial()
	c.Send(args...)
	return func() string { return servertest.OneLine(c.Receive()) }
}

func (m member) db() keyspace.DB { return m.node.Engine().Keyspace.NewTx().DB(0) }

// storeDue writes a key whose deadline has passed, as an import would.
func (m member) storeDue(key string) {
	set := bytes.Fields([]byte("SET " + key + " 1 PXAT 1"))
	_, err := m.node.Engine().NewReplayApplier().Apply(m.t.Context(), [][][]byte{set}, 0, nil)
	require.NoError(m.t, err)
}

func (m member) stored() int64 {
	keys, _ := m.node.Engine().Keyspace.Size(0)
	return keys
}

func TestHeldRequestsWaitForTheNextTable(t *testing.T) {
	m := start(t, 1)
	for _, released := range []bool{false, true} {
		m.serveAll()
		m.expect("SET {a} 1", "+OK")
		m.holdA()
		get, incr := m.send("STRLEN", "{a}"), m.send("INCR", "{a}")
		undeclared := m.send("EVAL", "redis.call('INCR', KEYS[1]) return redis.pcall('STRLEN', '{a}')", "1", "{b}n")
		m.AwaitBlocked(3)
		m.expect("GET {b}n", "$-1", "DBSIZE", ":1", "KEYS *", `*1 "{a}"`)
		if released {
			m.releaseA()
			require.Equal(t, []string{movedA, movedA}, []string{get(), incr()})
			require.Contains(t, undeclared(), "non local key")
		} else {
			m.serveAll()
			require.Equal(t, []string{":1", ":2", ":1"}, []string{get(), incr(), undeclared()})
		}
		m.expect("GETDEL {b}n", `"1"`)
	}
}

func TestAFlushWaitsForAHandover(t *testing.T) {
	m := start(t, 1)
	m.expect("MSET {a} 1 {b} 2", "+OK")
	m.holdA()
	plain, scripted := m.send("FLUSHALL"), m.send("EVAL", "return redis.call('FLUSHDB')", "0")
	m.AwaitBlocked(2)
	require.EqualValues(t, 2, m.stored())
	m.releaseA()
	require.Equal(t, []string{"+OK", "+OK"}, []string{plain(), scripted()})
	require.Zero(t, m.stored())
}

func TestSetSlotsWaitsForARunningScript(t *testing.T) {
	m := start(t, 1)
	done := m.send("EVAL", "redis.log(redis.LOG_WARNING, 'begun') for i = 1, 3e6 do end return redis.call('INCR', KEYS[1])", "1", "{a}")
	servertest.Await(t, "the script", func() bool { return strings.Contains(m.shard.Log(), "begun") })
	m.releaseA()
	stored := m.stored()
	require.Equal(t, map[int64]string{0: movedA, 1: ":1"}[stored], done())
}

func TestWaitersSubscribersAndWatchersOfASlotThatLeaves(t *testing.T) {
	m := start(t, 1)
	first, second, other := m.send("BLPOP", "{a}", "0"), m.send("BLPOP", "{a}", "0"), m.send("BLPOP", "{b}", "0")
	m.AwaitBlocked(3)
	subscriber, watcher := m.node.Dial(), m.node.Dial()
	subscriber.Say("SSUBSCRIBE {a}")
	subscriber.Say("SSUBSCRIBE {b}")
	watcher.Say("WATCH {a}w")
	m.holdA()
	m.releaseA()
	require.Equal(t, []string{movedA, movedA}, []string{first(), second()})
	require.Equal(t, `*3 "sunsubscribe" "{a}" :1`, servertest.OneLine(subscriber.Receive()))
	m.expect("SPUBLISH {a} x", movedA, "SSUBSCRIBE {a}", movedA, "SPUBLISH {b} x", ":1", "RPUSH {b} x", ":1")
	require.Equal(t, `*2 "{b}" "x"`, other())
	m.serveAll()
	watcher.Say("MULTI")
	require.Equal(t, "*-1\r\n", watcher.Do("EXEC"))

	m.expect("MULTI", "+OK", "SET {a} 1", "+QUEUED")
	m.releaseA()
	m.expect("EXEC", movedA, "EXEC", "-ERR EXEC without MULTI")
}

func TestKeysOfOtherSlotsAreHiddenAndLeftAlone(t *testing.T) {
	m := start(t, 1)
	for i := range 200 {
		m.Say(fmt.Sprintf("SET {a}%d x", i))
	}
	m.releaseA()
	m.storeDue("{a}due")
	m.expect("SET {b} 1", "+OK", "SET {b}due 1 PX 1", "+OK")
	servertest.Await(t, "an expiry", func() bool { return m.stored() <= 202 })
	m.expect("DBSIZE", ":1", "KEYS *", `*1 "{b}"`, "SCAN 0 COUNT 1000", `*2 "0" *1 "{b}"`, "RANDOMKEY", `"{b}"`,
		"SET {b}2 1", "+OK", "EVAL return(redis.call('DBSIZE')) 0", ":2")
	m.Say("CONFIG SET maxmemory-policy allkeys-random maxmemory 1")
	require.Contains(t, m.Say("SET {b}3 1"), "OOM")
	m.expect("DBSIZE", ":0", "RANDOMKEY", "$-1")
	require.EqualValues(t, 201, m.stored())
}

func TestAFlushSparesImportsOnEveryMember(t *testing.T) {
	m := start(t, 3)
	m.expect("MSET {a} 1 {b} 2", "+OK")
	m.install(slots.Table{Served: slots.All().Minus(slotA), Importing: slotA})
	m.expect("FLUSHALL KEEPSLOTS 3300", "-ERR syntax error", "FLUSHALL", "+OK", "DBSIZE", ":0")
	for _, n := range m.shard.Running(m.node) {
		c := n.Dial()
		c.Say("READONLY")
		servertest.Await(t, "the flush", func() bool { return servertest.OneLine(c.Do("KEYS", "*")) == `*1 "{a}"` })
	}
	m.serveAll()
	m.expect("KEYS *", `*1 "{a}"`)
}

func TestScanTrackAndDeleteSlots(t *testing.T) {
	m := start(t, 3, "--notify-keyspace-events", "EA")
	half, want := slots.Range(8000, slots.Count-1), map[string]bool{}
	pairs := []string{"MSET"}
	for i := range 3000 {
		key := []string{"k", "{a}", "{b}"}[i%3] + strconv.Itoa(i)
		if pairs = append(pairs, key, "v"); half.Has(slots.Of([]byte(key))) {
			want[key] = true
		}
	}
	m.Do(pairs...)
	got, db := map[string]bool{}, m.db()
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		before := len(got)
		var err error
		cursor, err = db.ScanSlots(&half, cursor, 50, func(it keyspace.Item) { got[string(it.Key())] = true })
		require.NoError(t, err)
		require.Less(t, len(got)-before, 200)
	}
	require.Equal(t, want, got)

	m.expect("XADD {a}s 1 f v", `"1-0"`, "XGROUP CREATE {a}s g 0", "+OK")
	changes := m.node.Engine().Keyspace.TrackSlots(half)
	for _, line := range []string{"XREADGROUP GROUP g c STREAMS {a}s >", "SET {a}1 w", "DEL {a}4", "GET {a}7", "SET {b}2 w"} {
		m.Say(line)
	}
	keys, flushed := changes.Take()
	require.ElementsMatch(t, [][]byte{[]byte("{a}s"), []byte("{a}1"), []byte("{a}4")}, keys)
	require.False(t, flushed)

	deleteAll := func() {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			var err error
			cursor, err = db.DeleteSlots(&half, cursor, 50)
			require.NoError(t, err)
		}
	}
	deleteAll()
	require.EqualValues(t, 3000, m.stored(), "keys that are served stay")
	events := m.node.Dial()
	events.Say("PSUBSCRIBE __keyevent*")
	m.install(slots.Table{Served: slots.All().Minus(half)})
	deleteAll()
	m.Say("SET {b}2 x")
	require.Contains(t, events.Receive(), ":set")
	for _, n := range m.shard.Nodes() {
		servertest.Await(t, "the deletions", func() bool {
			left, _ := n.Engine().Keyspace.Size(0)
			return left == int64(3000-len(want))
		})
	}
	m.Say("FLUSHALL")
	_, flushed = changes.Take()
	require.True(t, flushed)
	changes.Stop()
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"", "0-16383", "5,7-9,6", "9-5", "16384", "-1", "1,,2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if set, err := slots.Parse(text); err == nil {
			again, err := slots.Parse(set.String())
			require.NoError(t, err)
			require.Equal(t, set, again)
			require.Equal(t, text == "", set.IsEmpty())
		}
	})
}

func FuzzOfPattern(f *testing.F) {
	for _, pattern := range []string{"{a}*", "{a*}", "{}{a}*", "w*{a}", "x{a}y*->f", "}{a}*"} {
		f.Add(pattern, "}z{q}")
	}
	f.Fuzz(func(t *testing.T, pattern, element string) {
		if slot := slots.OfPattern([]byte(pattern)); slot != slots.Several {
			require.Equal(t, slot, slots.Of([]byte(strings.Replace(pattern, "*", element, 1))))
		}
	})
}

func TestNothingChangesInAHeldSlot(t *testing.T) {
	const module = `redis.register_trigger{name = "t", prefix = "{a}w", after = function() redis.call("INCR", "{a}fired") end}
redis.register_timer{name = "t{a}", every = 1, callback = function() redis.call("INCR", "{a}ticks") end}`
	m := start(t, 1, "--modules-dir", servertest.Modules(t, module))
	m.serveAll()
	ctx, stop := context.WithCancel(t.Context())
	client := m.node.Client()
	var workers sync.WaitGroup
	for _, request := range [][]any{
		{"INCR", "{a}"}, {"SET", "{a}w", 1, "PX", 1}, {"SET", "{a}short", 1, "PX", 1}, {"FLUSHALL"},
		{"RPUSH", "{a}list", 1}, {"BLMOVE", "{a}list", "{a}taken", "LEFT", "LEFT", 0.01},
		{"EVAL", "redis.call('INCR', KEYS[1]) return redis.call('INCR', '{a}n')", 1, "{b}"},
		{"EVAL", "redis.call('KEYS', 'x') return redis.call('INCR', '{a}n')", 0},
	} {
		workers.Go(func() {
			for ctx.Err() == nil {
				if err := client.Do(t.Context(), request...).Err(); !errors.Is(err, redis.Nil) && !assert.NoError(t, err, request) {
					return
				}
			}
		})
	}
	changes := m.node.Engine().Keyspace.TrackSlots(slotA)
	for range 40 {
		servertest.Await(t, "a write", func() bool { return changes.Len() > 0 })
		m.holdA()
		changes.Stop()
		changes = m.node.Engine().Keyspace.TrackSlots(slotA)
		for range 3 {
			m.Say("INCR {c}")
		}
		keys, flushed := changes.Take()
		assert.Empty(t, keys)
		assert.False(t, flushed)
		m.serveAll()
	}
	stop()
	workers.Wait()
}
