package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Each standard command has a workload of the same name, with the same logic. The
// peers run that script in both of a command's rows.
func init() {
	var rows []row
	for _, r := range []row{
		{name: "RATELIMIT.FIXED", command: "ratelimit.fixed.lua 100 60000"},
		{name: "RATELIMIT.BUCKET", command: "ratelimit.bucket.lua 100 1 1000"},
		{name: "LOCK pair", command: "lock.acquire.lua me 30000; lock.release.lua me"},
	} {
		rows = append(rows, r, row{name: r.name + byScript, command: r.command})
	}
	groups = append(groups, group{name: "modules", unit: "CPU µs", pinned: true, measure: cpuPerSequence, rows: rows})

	// The peers have no script for these. Each sequence leaves its key ready for the next.
	groups = append(groups, group{name: "standard commands", unit: "CPU µs", pinned: true, alone: true, measure: cpuPerSequence, rows: []row{
		{name: "RWLOCK pair, READ", command: "RWLOCK.ACQUIRE KEY me READ 30000; RWLOCK.RELEASE KEY me"},
		{name: "RWLOCK pair, WRITE", command: "RWLOCK.ACQUIRE KEY me WRITE 30000; RWLOCK.RELEASE KEY me"},
		{name: "CODE.ISSUE, VERIFY, DEL", command: "CODE.ISSUE KEY PERDAY 100; CODE.VERIFY KEY wrong; DEL KEY"},
		{name: "CODE.ISSUE COOLDOWN, DEL in MULTI", command: "MULTI; CODE.ISSUE KEY COOLDOWN 60000; DEL KEY; EXEC"},
		{name: "CACHE.GET miss, DEL", command: "CACHE.GET KEY 1000; DEL KEY"},
		{name: "QUEUE.PUSH, POP, DEL", command: "QUEUE.PUSH KEY job; QUEUE.POP KEY 30000; DEL KEY"},
		{name: "the same with UNIQUE, BACKOFF", command: "QUEUE.PUSH KEY job UNIQUE name BACKOFF 100 5000; QUEUE.POP KEY 30000; DEL KEY"},
		{name: "4 QUEUE.PUSH, POP COUNT 4, DEL", command: strings.Repeat("QUEUE.PUSH KEY job; ", 4) + "QUEUE.POP KEY 30000 COUNT 4; DEL KEY"},
		{name: "PUSH, POP, NACK REASON, RETRY, ACK" + byScript, command: "retry.lua"},
	}})
}

const byScript = " by EVALSHA"

// cpuPerSequence measures a row of requests that follow each other on one key,
// which redis-benchmark cannot send. KEY stands for that key.
func cpuPerSequence(s *server, r row) (float64, error) {
	sequence, err := s.sequence(r)
	if err != nil {
		return 0, err
	}
	if _, err := s.repeat(sequence); err != nil { // The warm-up.
		return 0, err
	}
	return s.cpuFor(func() (int, error) { return s.repeat(sequence) })
}

// sequence returns the words of each request of a row.
func (s *server) sequence(r row) (sequence [][]string, err error) {
	for command := range strings.SplitSeq(r.command, "; ") {
		if s.moonbase && !strings.HasSuffix(r.name, byScript) {
			command = strings.Replace(command, ".lua", " "+key, 1)
		}
		words, err := s.request(strings.Replace(command, "KEY", key, 1))
		if err != nil {
			return nil, err
		}
		sequence = append(sequence, words)
	}
	return sequence, nil
}

// repeat sends pipelines of a sequence on random keys for the time of a run, and
// returns how many times it sent the sequence.
func (s *server) repeat(sequence [][]string) (times int, err error) {
	const connections, depth, keys = 8, 32, 100_000
	deadline := time.Now().Add(time.Duration(*seconds * float64(time.Second)))
	var mu sync.Mutex
	var clients sync.WaitGroup
	for range connections {
		clients.Go(func() {
			var sent int
			var failure error
			for failure == nil && time.Now().Before(deadline) {
				pipeline := s.Pipeline()
				for ; pipeline.Len() < depth; sent++ {
					enqueue(pipeline, sequence, fmt.Sprintf("k:%012d", rand.IntN(keys)))
				}
				if _, failure = pipeline.Exec(ctx); errors.Is(failure, redis.Nil) { // Two connections have met on one key.
					failure = nil
				}
			}
			mu.Lock()
			defer mu.Unlock()
			times, err = times+sent, errors.Join(err, failure)
		})
	}
	clients.Wait()
	return times, err
}

func enqueue(pipeline redis.Pipeliner, sequence [][]string, chosenKey string) {
	for _, words := range sequence {
		args := make([]any, len(words))
		for i, word := range words {
			if args[i] = word; word == key {
				args[i] = chosenKey
			}
		}
		pipeline.Do(ctx, args...)
	}
}
