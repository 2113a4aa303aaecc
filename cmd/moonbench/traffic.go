package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
)

// anyKey makes redis-benchmark draw from so many keys that each is new.
const anyKey = "-r 2000000000 "

func init() {
	var scale []row
	for _, millions := range []int{1, 10} {
		for _, r := range []row{get, set, {name: "APPEND", command: "APPEND " + key + " " + value32}} {
			r.name, r.items = fmt.Sprintf("%s among %d million keys", r.name, millions), millions*1e6
			scale = append(scale, r)
		}
	}
	groups = append(groups,
		group{name: wide + "keys", unit: "CPU µs", pinned: true, measure: cpuAmongKeys, rows: scale},
		group{name: wide + "new keys", unit: "CPU µs", pinned: true, measure: cpuPerCall(32), rows: []row{
			{name: "SET", command: anyKey + set.command},
		}},
		group{name: wide + "long values", unit: "CPU µs", pinned: true, measure: cpuPerCall(1), rows: longValues()},
		group{name: wide + "mass expiry", unit: "CPU µs a key", pinned: true, measure: cpuPerExpiry, rows: []row{{name: "strings", items: 1e6}}},
		group{name: wide + "blocking queue", unit: "CPU µs a job", pinned: true, measure: cpuPerBlockedPop, rows: []row{{name: "LPUSH and BRPOP", items: 1e5}}},
		group{name: wide + "contention", unit: "wall µs", measure: wallPerCall(32), rows: []row{
			{name: "one hot key", command: "INCR hot"},
			{name: "undeclared hot keys", command: "undeclared.lua __rand_int__"},
		}},
		group{name: wide + "asynq", unit: "wall µs a job", measure: wallPerJob, rows: []row{{name: "enqueue and process", items: 2e4}}},
	)
}

func longValues() (rows []row) {
	for _, kilobytes := range []int{100, 1000} {
		test := fmt.Sprintf("-r 10 -c 8 -d %d -t ", kilobytes*1000)
		rows = append(rows,
			row{name: fmt.Sprint("SET of ", kilobytes, " KB"), command: test + "set", warmUp: 200},
			row{name: fmt.Sprint("GET of ", kilobytes, " KB"), command: test + "get", warmUp: 200, setup: test + "set", items: 256})
	}
	return rows
}

// cpuAmongKeys makes as many calls as there are keys, so that they bear their
// share of collections, however rare those are.
func cpuAmongKeys(s *server, r row) (float64, error) {
	if err := s.load(row{command: "SET k:%012d " + value32, items: r.items}); err != nil {
		return 0, err
	}
	words, err := s.request(r.command)
	if err != nil {
		return 0, err
	}
	calls := max(r.items, 3e6)
	return s.cpuFor(func() (int, error) {
		_, err := s.drive(calls, 32, append([]string{"-r", strconv.Itoa(r.items)}, words...))
		return calls, err
	})
}

// cpuPerExpiry times the removal of keys that all expire at one moment.
func cpuPerExpiry(s *server, r row) (float64, error) {
	due := time.Now().Add(4 * time.Second)
	if err := s.load(row{command: fmt.Sprint("SET k:%012d ", value32, " PXAT ", due.UnixMilli()), items: r.items}); err != nil {
		return 0, err
	}
	if time.Now().After(due) {
		return 0, errors.New("the keys expired before all were stored")
	}
	time.Sleep(time.Until(due))
	return s.cpuFor(func() (int, error) {
		for ; ; time.Sleep(50 * time.Millisecond) {
			if left, err := s.DBSize(ctx).Result(); err != nil || left == 0 {
				return r.items, err
			}
		}
	})
}

// cpuPerBlockedPop has 8 producers serve 50 consumers, who are mostly blocked.
func cpuPerBlockedPop(s *server, r row) (float64, error) {
	return s.cpuFor(func() (int, error) {
		var consumed error
		var consumers sync.WaitGroup
		consumers.Go(func() { _, consumed = s.drive(r.items, 1, strings.Fields("BRPOP queue 5")) })
		_, produced := s.drive(r.items, 1, strings.Fields("-c 8 LPUSH queue job"))
		consumers.Wait()
		return r.items, errors.Join(consumed, produced)
	})
}

// wallPerJob has asynq, a queue library that is built on scripts, take jobs from
// enqueueing to completion.
func wallPerJob(s *server, r row) (float64, error) {
	const producers = 10
	address := asynq.RedisClientOpt{Addr: s.Options().Addr}
	client := asynq.NewClient(address)
	defer client.Close()
	workers := asynq.NewServer(address, asynq.Config{Concurrency: 20, LogLevel: asynq.ErrorLevel, TaskCheckInterval: time.Millisecond})
	defer workers.Shutdown()

	var done atomic.Int64
	ended := make(chan error, producers+1)
	began := time.Now()
	err := workers.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		if done.Add(1) == int64(r.items) {
			ended <- nil
		}
		return nil
	}))
	if err != nil {
		return 0, err
	}
	for first := range producers {
		go func() {
			for job := first; job < r.items; job += producers {
				if _, err := client.Enqueue(asynq.NewTask("job", []byte(strconv.Itoa(job)))); err != nil {
					ended <- err
					return
				}
			}
		}()
	}
	err = <-ended
	return float64(time.Since(began).Microseconds()) / float64(r.items), err
}
