package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func init() {
	setNew := anyKey + "SET " + key + " " + strings.Repeat("x", 100)
	full := []row{{name: "SET of a new 100-byte value", command: setNew, setup: setNew, items: 3e6}}
	groups = append(groups,
		group{name: "full cache", unit: "CPU µs", pinned: true, options: evictionOptions, measure: cpuPerCall(32), rows: full},
		group{name: "full cache memory", unit: "resident bytes a key", pinned: true, options: evictionOptions, measure: residentPerKey, rows: full})
	for _, policy := range []string{"lru", "lfu"} {
		groups = append(groups, group{name: "zipf " + policy, unit: "misses in 100 reads", measure: missesOnZipf,
			options: []string{"--maxmemory-policy", "allkeys-" + policy}, rows: []row{
				{name: "100-byte values", items: 100},
				{name: "900-byte values", items: 900}, // Every server then holds about as many keys.
			}})
	}
}

// residentPerKey is all resident memory, divided by the keys that a cache holds after a run of writes.
func residentPerKey(s *server, r row) (float64, error) {
	if _, _, err := timeCalls(s, r, 32); err != nil {
		return 0, err
	}
	keys, err := s.DBSize(ctx).Result()
	if err != nil {
		return 0, err
	}
	_, resident, err := s.usage()
	return float64(resident) / float64(keys), err
}

// missesOnZipf reads a million keys by a Zipf distribution, and stores each one that is missing
// in a cache with room for about 40,000. A row's items are the bytes of a value. Every server
// gets the same reads at the same pace, since LRU goes by the clock. The second half counts.
func missesOnZipf(s *server, r row) (float64, error) {
	const batches, batchSize, interval = 2000, 400, 10 * time.Millisecond
	if err := s.ConfigSet(ctx, "maxmemory", fmt.Sprint(40_000*(r.items+100))).Err(); err != nil {
		return 0, err
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.001, 1, 1e6)
	value, keys, misses := strings.Repeat("x", r.items), make([]string, batchSize), 0
	for batch, began := 0, time.Now(); batch < batches; batch++ {
		time.Sleep(time.Until(began.Add(time.Duration(batch) * interval)))
		reads, writes := s.Pipeline(), s.Pipeline()
		for i := range keys {
			keys[i] = fmt.Sprintf("k:%012d", zipf.Uint64())
			reads.Get(ctx, keys[i])
		}
		replies, err := reads.Exec(ctx)
		if err != nil && !errors.Is(err, redis.Nil) {
			return 0, err
		}
		for i, reply := range replies {
			if reply.Err() != nil {
				writes.Set(ctx, keys[i], value, 0)
			}
		}
		if batch >= batches/2 {
			misses += writes.Len()
		}
		if _, err := writes.Exec(ctx); err != nil {
			return 0, err
		}
	}
	return 100 * float64(misses) / (batches / 2 * batchSize), nil
}
