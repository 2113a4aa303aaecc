package workload_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// registers is the model: a few keys on different stripes, each with a positive
// number or, if it does not exist, zero.
type registers [4]int

func register(i int) string { return "r" + strconv.Itoa(i) }

// effect applies to the model what a client has done, and reports whether the
// model agrees with what the client saw.
type effect func(*registers) bool

// number reads an integer, or a key's value.
func (r reply) number() int {
	n, _ := strconv.Atoi(r.text)
	return n
}

func sawAll(replies []reply) effect {
	return func(m *registers) bool {
		return len(replies) == len(m) && *m == registers{replies[0].number(), replies[1].number(), replies[2].number(), replies[3].number()}
	}
}

// These scripts declare at most one key, and find the others as they go. The
// loop leaves other clients time to take those.
const (
	followScript = `local n = redis.call('INCR', KEYS[1])
		for i = 1, 2000 do end
		return redis.call('INCRBY', 'r' .. n % 4, ARGV[1])`
	readScript = `local all = {}
		for i = 3, 0, -1 do all[i + 1] = redis.call('GET', 'r' .. i) end
		return all`
	undoneScript = `#!lua flags=rollback
		for i = 0, 3 do redis.call('INCR', 'r' .. (i + ARGV[1]) % 4) end
		error('undo')`
)

// operations each act on the distinct keys a and b, with a number n that no other uses.
var operations = map[string]func(c *servertest.Conn, a, b, n int) effect{
	"MGET": func(c *servertest.Conn, _, _, _ int) effect {
		return sawAll(parse(c.Do("MGET", "r0", "r1", "r2", "r3")).items)
	},
	"MSET": func(c *servertest.Conn, a, b, n int) effect {
		c.Do("MSET", register(a), strconv.Itoa(n), register(b), strconv.Itoa(n))
		return func(m *registers) bool { m[a], m[b] = n, n; return true }
	},
	"MSETNX": func(c *servertest.Conn, a, b, n int) effect {
		set := parse(c.Do("MSETNX", register(a), strconv.Itoa(n), register(b), strconv.Itoa(n))).number() == 1
		return func(m *registers) bool {
			free := m[a]+m[b] == 0
			if free {
				m[a], m[b] = n, n
			}
			return set == free
		}
	},
	"DEL": func(c *servertest.Conn, a, b, _ int) effect {
		deleted := parse(c.Do("DEL", register(a), register(b))).number()
		return func(m *registers) bool {
			existed := min(m[a], 1) + min(m[b], 1)
			m[a], m[b] = 0, 0
			return deleted == existed
		}
	},
	"RENAME": func(c *servertest.Conn, a, b, _ int) effect {
		renamed := c.Do("RENAME", register(a), register(b)) == "+OK\r\n"
		return func(m *registers) bool {
			existed := m[a] != 0
			if existed {
				m[a], m[b] = 0, m[a]
			}
			return renamed == existed
		}
	},
	"FLUSHDB": func(c *servertest.Conn, _, _, _ int) effect {
		c.Do("FLUSHDB")
		return func(m *registers) bool { *m = registers{}; return true }
	},
	"MULTI": func(c *servertest.Conn, a, b, _ int) effect {
		got := transact(c, []string{"INCR", register(a)}, []string{"INCR", register(b)})
		return func(m *registers) bool {
			m[a]++
			m[b]++
			return got[0].number() == m[a] && got[1].number() == m[b]
		}
	},
	"WATCH": func(c *servertest.Conn, a, b, n int) effect {
		read := pipeline(c, []string{"WATCH", register(a)}, []string{"GET", register(a)})[1].number()
		if transact(c, []string{"SET", register(b), strconv.Itoa(n)})[0].text != "OK" {
			return func(*registers) bool { return true }
		}
		return func(m *registers) bool { m[b] = n; return m[a] == read }
	},
	"script": func(c *servertest.Conn, a, _, n int) effect {
		return followed(parse(c.Do("EVAL", followScript, "1", register(a), strconv.Itoa(n))), a, n)
	},
	"script in MULTI": func(c *servertest.Conn, a, b, n int) effect {
		got := transact(c, []string{"DEL", register(b)}, []string{"EVAL", followScript, "1", register(a), strconv.Itoa(n)})
		return func(m *registers) bool { m[b] = 0; return followed(got[1], a, n)(m) }
	},
	"reading script": func(c *servertest.Conn, _, _, _ int) effect {
		return sawAll(parse(c.Do("EVAL_RO", readScript, "0")).items)
	},
	"undone script": func(c *servertest.Conn, a, _, _ int) effect {
		failed := parse(c.Do("EVAL", undoneScript, "0", strconv.Itoa(a))).kind == '-'
		return func(*registers) bool { return failed }
	},
}

func followed(got reply, a, n int) effect {
	return func(m *registers) bool {
		m[a]++
		target := m[a] % len(m)
		m[target] += n
		return got.number() == m[target]
	}
}

var registersModel = porcupine.Model{
	Init: func() any { return registers{} },
	Step: func(state, _, output any) (bool, any) {
		m := state.(registers)
		return output.(effect)(&m), m
	},
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	checkHistories(t, servertest.Start(t), operations)
}

// followTrigger does what followScript does, for a plain INCRBY on a key of its own. Expiry adds
// a key's value to a register. Neither declares the registers.
const followTrigger = `
redis.register_trigger{name = "follow", prefix = "follow:", events = {"write"}, after = function(key)
	local n = redis.call('INCR', 'r' .. string.sub(key, 8, 8))
	for i = 1, 2000 do end
	redis.call('SET', 'seen' .. key, redis.call('INCRBY', 'r' .. n % 4, redis.call('GET', key)))
end}
redis.register_trigger{name = "lapse", prefix = "lapse:", events = {"expire"}, before = function(key) return redis.call('GET', key) end,
	after = function(key, _, amount) redis.call('INCRBY', 'r' .. string.sub(key, 7, 7), amount) end}
redis.register_trigger{name = "refuse", prefix = "refuse:", after = function()
	for i = 3, 0, -1 do redis.call('INCR', 'r' .. i) end
	error('refused')
end}`

func TestHistoriesWithTriggersAreLinearizable(t *testing.T) {
	t.Parallel()
	with := maps.Clone(operations)
	delete(with, "FLUSHDB") // It would take what a trigger has noted.
	with["trigger"] = func(c *servertest.Conn, a, _, n int) effect {
		key := fmt.Sprint("follow:", a, n)
		return followed(pipeline(c, []string{"SET", key, strconv.Itoa(n)}, []string{"GET", "seen" + key})[1], a, n)
	}
	with["trigger in MULTI"] = func(c *servertest.Conn, a, b, n int) effect {
		key := fmt.Sprint("follow:", a, n)
		got := transact(c, []string{"DEL", register(b)}, []string{"SET", key, strconv.Itoa(n)}, []string{"GET", "seen" + key})
		return func(m *registers) bool { m[b] = 0; return followed(got[2], a, n)(m) }
	}
	with["expiry"] = func(c *servertest.Conn, a, _, n int) effect {
		c.Do("SET", fmt.Sprint("lapse:", a, n), strconv.Itoa(n), "PXAT", "1")
		return func(m *registers) bool { m[a] += n; return true }
	}
	with["refused"] = func(c *servertest.Conn, a, _, _ int) effect {
		failed := parse(c.Do("MSET", register(a), "1", "refuse:", "1")).kind == '-'
		return func(*registers) bool { return failed }
	}
	checkHistories(t, servertest.Start(t, "--modules-dir", servertest.Modules(t, followTrigger)), with)
}

func checkHistories(t *testing.T, s *servertest.Server, operations map[string]func(c *servertest.Conn, a, b, n int) effect) {
	const rounds, clients, steps = 5, 6, 60
	names := slices.Sorted(maps.Keys(operations))
	conns := make([]*servertest.Conn, clients)
	for i := range conns {
		conns[i] = s.Dial()
	}
	for round := range rounds * *scale {
		conns[0].Do("FLUSHALL")
		history := make([]porcupine.Operation, clients*steps)
		var ticks atomic.Int64
		var running sync.WaitGroup
		for client, c := range conns {
			running.Go(func() {
				random := rand.New(rand.NewPCG(*seed, uint64(round*clients+client)))
				for i := client * steps; i < (client+1)*steps; i++ {
					name, keys := names[random.IntN(len(names))], random.Perm(len(registers{}))
					op := porcupine.Operation{ClientId: client, Input: fmt.Sprint(name, keys[:2]), Call: ticks.Add(1)}
					op.Output = operations[name](c, keys[0], keys[1], 1001*(i+1))
					op.Return = ticks.Add(1)
					history[i] = op
				}
			})
		}
		running.Wait()
		require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(registersModel, history, servertest.Patience), "round %d", round)
	}
}
