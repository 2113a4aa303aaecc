package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// byCity is the logic of an index on a hash's field.
const byCity = `local function index(key, old, new)
	if old then redis.call('SREM', 'city:' .. old, key) end
	if new then redis.call('SADD', 'city:' .. new, key) end
end
`

const (
	indexTrigger = byCity + `redis.register_trigger{name = 'by_city', prefix = 'k:',
	before = function(key) return redis.call('HGET', key, 'city') end,
	after = function(key, event, old) index(key, old, redis.call('HGET', key, 'city')) end}`
	indexScript = byCity + `local old = redis.call('HGET', KEYS[1], 'city')
	local added = redis.call('HSET', KEYS[1], 'city', ARGV[1])
	index(KEYS[1], old, redis.call('HGET', KEYS[1], 'city'))
	return added`
	idleTriggers = `for i = 1, 100 do redis.register_trigger{name = 'idle' .. i, prefix = 'k:' .. i .. ':', after = function() end} end`
	busyTimers   = `for i = 1, %d do redis.register_timer{name = 'busy' .. i, every = 10, callback = function() redis.call('INCR', 'runs') end} end`
	lateTrigger  = `redis.register_trigger{name = 'late', prefix = 'k:', events = {'expire'},
	before = function(key) return redis.call('PEXPIRETIME', key) end,
	after = function(key, event, deadline) redis.call('ZADD', 'late', redis.now_micros() / 1000 - deadline, key) end}`
)

func init() {
	groups = append(groups,
		group{name: "triggers", unit: "CPU µs", pinned: true, measure: cpuWithTriggers, rows: []row{
			{name: "SET", command: set.command},
			{name: "SET beside 100 triggers", command: set.command, module: idleTriggers},
			{name: "HSET with an index", command: "HSET " + key + " city Lisbon", module: indexTrigger},
		}},
		group{name: "timers", unit: "CPU µs a run", pinned: true, alone: true, measure: cpuPerTimerRun, rows: []row{
			{name: "1 timer", items: 1}, {name: "500 timers", items: 500},
		}},
		group{name: "expiry trigger", unit: "p99 ms late", alone: true, measure: expiryLateness, rows: []row{
			{name: "idle server", items: 1000, module: lateTrigger},
		}},
	)
}

// withModule gives a Moonbase the row's module.
func (s *server) withModule(r row) error {
	if !s.moonbase || r.module == "" {
		return nil
	}
	if err := os.WriteFile(filepath.Join(s.modules(), "bench.lua"), []byte(r.module), 0o600); err != nil {
		return err
	}
	return s.Do(ctx, "MODULE", "RELOAD").Err()
}

// cpuWithTriggers has the peers keep the index by a script.
func cpuWithTriggers(s *server, r row) (float64, error) {
	if err := s.withModule(r); err != nil {
		return 0, err
	}
	if !s.moonbase && r.module == indexTrigger {
		sha, err := s.ScriptLoad(ctx, indexScript).Result()
		if err != nil {
			return 0, err
		}
		r.command = "EVALSHA " + sha + " 1 " + key + " Lisbon"
	}
	return cpuPerCall(32)(s, r)
}

// cpuPerTimerRun includes what an idle server spends meanwhile.
func cpuPerTimerRun(s *server, r row) (float64, error) {
	if err := s.withModule(row{module: fmt.Sprintf(busyTimers, r.items)}); err != nil {
		return 0, err
	}
	return s.cpuFor(func() (int, error) {
		if err := s.Del(ctx, "runs").Err(); err != nil {
			return 0, err
		}
		time.Sleep(time.Duration(*seconds * float64(time.Second)))
		return s.Get(ctx, "runs").Int()
	})
}

func expiryLateness(s *server, r row) (float64, error) {
	if err := s.withModule(r); err != nil {
		return 0, err
	}
	const lead = 200
	for i := range r.items {
		if err := s.Do(ctx, "SET", fmt.Sprint("k:", i), "", "PX", lead+3*i).Err(); err != nil {
			return 0, err
		}
	}
	time.Sleep(time.Duration(2*lead+3*r.items) * time.Millisecond)
	late, err := s.ZRangeWithScores(ctx, "late", 0, -1).Result()
	if err != nil || len(late) != r.items {
		return 0, fmt.Errorf("%d of %d triggers ran: %w", len(late), r.items, err)
	}
	return late[len(late)*99/100].Score, nil
}
