package slots_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
	"moonbase/server/shardtest"
	"moonbase/server/slots"
)

const crossingModule = `
redis.register_command{name = "peek", args = {{name = "key", type = "key"}, {name = "other"}},
  callback = function(key, other) return redis.call("EXISTS", other) end}
redis.register_command{name = "await", args = {{name = "key", type = "key"}, {name = "other"}},
  callback = function(key, other) return redis.block{keys = {other}, timeout = 1} end}
redis.register_command{name = "alone", args = {}, flags = {"no-cluster"}, callback = function() return 1 end}
redis.register_command{name = "tally", args = {}, callback = function() return redis.call("INCR", "total") end}
redis.register_trigger{name = "tallies", prefix = "order:", after = function() redis.call("TALLY") end}
redis.register_trigger{name = "index", prefix = "user:", after = function(key) redis.call("SADD", "users", key) end}
redis.register_trigger{name = "audit", prefix = "{a}cart", events = {"write", "expire"},
  after = function(key, event) redis.call("RPUSH", "{a}log", event) end}`

const timerModule = `
redis.register_timer{name = "own{a}", every = 10, callback = function() redis.call("INCR", "{a}ticks") end}
redis.register_timer{name = "own{b}", every = 10, callback = function() redis.call("INCR", "{b}ticks") end}
redis.register_timer{name = "stray", every = 10, callback = function() redis.call("INCR", "strays") end}`

func TestOneShardListsWhatCrossesSlots(t *testing.T) {
	m := start(t, 1, "--modules-dir", servertest.Modules(t, crossingModule+timerModule))
	for _, line := range []string{
		"MSET {a}1 1 {a}2 2", "SET {a}cart 1", "PEEK {a} {a}2", "SORT {a}l BY {a}*", "SELECT 0", // These stay in their slots.
		"MGET a b", "MGET a b", "MULTI", "GET a", "GET b", "EXEC", "PEEK a b", "ALONE", "SET user:1 x", "SORT l BY w*", "SELECT 1",
		"EVAL redis.call('GET','b')redis.call('GET','c') 1 a",
	} {
		require.NotRegexp(t, "^-", m.Say(line), line)
	}
	var got []slots.Crossing
	servertest.Await(t, "the timer", func() bool {
		got = m.node.Engine().Crossings.List()
		return len(got) >= 9
	})
	got[7].Count = 0
	require.Equal(t, "[{command alone 1} {command eval 1} {command exec 1} {command mget 2} {command peek 1} "+
		"{command select 1} {command sort 1} {timer stray 0} {trigger index 1}]", fmt.Sprint(got))
	require.Contains(t, servertest.OneLine(m.Do("CLUSTER", "CROSSSLOT")), `*6 "kind" "command" "name" "mget" "count" :2`)

	m.expect("CONFIG SET cluster-allow-cross-slot-keys no", "+OK", "SET a 1", "-"+string(slots.ErrDatabase), "SELECT 0", "+OK",
		"MGET a b", "-"+string(slots.ErrCrossSlot), "CLUSTER CROSSSLOT RESET", "+OK")
	require.NotContains(t, m.Say("CLUSTER CROSSSLOT"), "command")
}

func TestModulesUnderTheRules(t *testing.T) {
	m := start(t, 1, "--modules-dir", servertest.Modules(t, crossingModule), "--cluster-allow-cross-slot-keys", "no")
	m.expect("PEEK {b} {b}2", ":0", "ALONE", "-"+slots.ErrNoCluster.Error(), "AWAIT {b} {c}", "-"+slots.ErrScriptCrossSlot.Error())
	require.Contains(t, m.Say("PEEK {b} {c}"), slots.ErrScriptCrossSlot.Error())
	require.Contains(t, m.Say("SET user:1 x"), `The trigger 'index' attempted to access a key outside the slot of "user:1"`)
	require.Contains(t, m.Say("SET order:1 x"), slots.ErrScriptCrossSlot.Error())
	m.expect("DBSIZE", ":0", "SET {a}cart 1", "+OK")

	// An expiry's trigger waits for the slot to be served.
	m.releaseA()
	m.storeDue("{a}cart")
	m.expect("PEEK {a} {a}", movedA, "SET {b}due 1 PX 20", "+OK")
	servertest.Await(t, "the later expiry", func() bool { return m.stored() <= 2 })
	m.holdA()
	m.expect("KEYS *", `*1 "{a}log"`)
	require.EqualValues(t, 2, m.stored())
	m.serveAll()
	servertest.Await(t, "the trigger", func() bool { return m.Say("LLEN {a}log") == ":2" })
}

func TestATimerRunsWhereItsKeyIsServed(t *testing.T) {
	m := start(t, 1, "--modules-dir", servertest.Modules(t, timerModule))
	awaitTicks := func(key string) {
		m.Say("DEL " + key)
		servertest.Await(t, key, func() bool { return len(m.Say("GET "+key)) > len("$1\r\n9") })
	}
	m.releaseA()
	changes := m.node.Engine().Keyspace.TrackSlots(slotA)
	awaitTicks("{b}ticks")
	require.Zero(t, changes.Len())
	m.serveAll()
	awaitTicks("{a}ticks")
	require.Contains(t, m.shard.Log(), "The timer 'stray' attempted to access a key outside the slot")
}

func TestATimerAndItsTriggerRunOnceAsTheirSlotMoves(t *testing.T) {
	const module = `redis.register_timer{name = "t{a}", every = 5, callback = function(due) redis.call("RPUSH", "{a}runs", due) end}
redis.register_trigger{name = "count", prefix = "{a}runs", after = function() redis.call("INCR", "{a}count") end}`
	c := shardtest.StartCluster(t, 2, 1, "--modules-dir", servertest.Modules(t, module))
	ctx, client := t.Context(), c.Client()
	for _, to := range []int{0, 1, 0} {
		c.Move(15495, 15495, to)
		runs := client.LLen(ctx, "{a}runs").Val()
		servertest.Await(t, "more runs", func() bool { return client.LLen(ctx, "{a}runs").Val() > runs+2 })
	}
	tx := client.TxPipeline()
	runs, count := tx.LRange(ctx, "{a}runs", 0, -1), tx.Get(ctx, "{a}count")
	_, err := tx.Exec(ctx)
	require.NoError(t, err)
	require.IsIncreasing(t, runs.Val())
	require.Equal(t, fmt.Sprint(len(runs.Val())), count.Val())
}

func TestEveryStandardCommandWorksOnAnyKey(t *testing.T) {
	m := start(t, 1, "--cluster-allow-cross-slot-keys", "no")
	// LAST stands for the last word of the reply before.
	sessions := []string{
		"ratelimit.fixed KEY 5 9000", "ratelimit.sliding KEY 5 9000", "ratelimit.bucket KEY 5 1 9000", "cl.throttle KEY 5 1 9",
		"lock.acquire KEY me 9000; lock.acquire KEY you 9000 WAIT 1; lock.extend KEY me 9000; lock.info KEY; lock.release KEY me",
		"rwlock.acquire KEY me READ 9000; rwlock.acquire KEY you WRITE 9000 WAIT 1; rwlock.extend KEY me 9000; rwlock.release KEY me",
		"semaphore.acquire KEY me 1 9000; semaphore.acquire KEY you 1 9000 WAIT 1; semaphore.release KEY me",
		"code.issue KEY; code.verify KEY LAST",
		"stock.set KEY 5; stock.buy KEY me; stock.refund KEY me; stock.left KEY",
		"cache.get KEY 9000; cache.fill KEY LAST v 9000; strlen KEY; cache.drop KEY; cache.get KEY 9000; cache.get KEY 9000 WAIT 1",
		"bf.reserve KEY 0.01 2; bf.add KEY a; bf.madd KEY b c d; bf.insert KEY ITEMS e; bf.exists KEY a; bf.mexists KEY a; bf.card KEY; bf.info KEY",
		"queue.pop KEY 9000 WAIT 1; queue.push KEY job ATTEMPTS 1 UNIQUE u; queue.extend KEY LAST 1 9000; queue.pop KEY 9000; " +
			"queue.nack KEY 1 1; queue.dead KEY 1; queue.retry KEY 1; queue.len KEY; queue.ack KEY 1",
	}
	untried := map[string]bool{}
	for cmd := range m.node.Engine().Table().All() {
		if cmd.Module != nil {
			untried[cmd.Name] = true
		}
	}
	require.NotEmpty(t, untried)
	for _, key := range []string{"plain", "", "{tag}x", "{}", "{}{a}", "a{b", "a}b", "}{", "{{a}}", "}{a}", "\x00\xff"} {
		for _, session := range sessions {
			var last string
			for line := range strings.SplitSeq(session, "; ") {
				args := strings.Fields(strings.ReplaceAll(line, "LAST", last))
				args[1] = key
				reply := m.Do(args...)
				require.NotRegexp(t, "^-", reply, "%q", args)
				if args[0] == "cache.fill" || args[0] == "strlen" {
					require.Equal(t, ":1\r\n", reply, "%q", args)
				}
				words := strings.Fields(reply)
				last = strings.TrimPrefix(words[len(words)-1], ":")
				delete(untried, args[0])
			}
			m.Do("DEL", key)
			m.expect("DBSIZE", ":0")
		}
	}
	require.Empty(t, untried)
}
