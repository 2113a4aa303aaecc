package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

func init() {
	groups = append(groups,
		group{name: "long scripts", unit: "wall µs", measure: wallPerLongRun, rows: []row{
			{name: "8 clients", items: 8}, {name: "600 clients", items: 600},
		}},
		group{name: "burst of scripts", unit: "peak MB", measure: peakOfBurst, rows: []row{{name: "600 clients", items: 600}}},
		group{name: "beside busy scripts", unit: "ms", measure: besideBusyScripts, rows: []row{
			{name: "MGET of their keys", command: "MGET"}, {name: "SAVE", command: "SAVE"},
		}},
		group{name: "group waiters", unit: "wall µs", measure: wallPerEntry, rows: []row{{name: "XADD with 5,000 waiters", items: 5000}}},
	)
}

// crowd runs work once for each of so many connections, all at once.
func (s *server) crowd(clients int, work func(client *redis.Client, name string) error) error {
	pool := redis.NewClient(&redis.Options{Addr: s.Options().Addr, PoolSize: clients, ReadTimeout: -1})
	defer pool.Close()
	failures := make([]error, clients)
	var running sync.WaitGroup
	for i := range clients {
		running.Go(func() { failures[i] = work(pool, "c:"+strconv.Itoa(i)) })
	}
	running.Wait()
	return errors.Join(failures...)
}

// wallPerLongRun has each client loop a script of several milliseconds on its own key.
func wallPerLongRun(s *server, r row) (float64, error) {
	const script = `for i = 1, 5000 do redis.call('SETBIT', KEYS[1], i * 7, 1) end`
	var calls atomic.Int64
	began := time.Now()
	err := s.crowd(r.items, func(client *redis.Client, name string) (err error) {
		for err == nil && time.Since(began).Seconds() < *seconds {
			err = client.Eval(ctx, script+" return 1", []string{name}).Err()
			calls.Add(1)
		}
		return err
	})
	return float64(time.Since(began).Microseconds()) / float64(calls.Load()), err
}

func peakOfBurst(s *server, r row) (float64, error) {
	err := s.crowd(r.items, func(client *redis.Client, _ string) error {
		return client.Eval(ctx, "local t = {} for i = 1, 50000 do t[i] = {i} end return #t", nil).Err()
	})
	if err != nil {
		return 0, err
	}
	peak, err := s.peakResident()
	return peak / 1e6, err
}

// besideBusyScripts times one command while four clients run 50 ms scripts back to back.
func besideBusyScripts(s *server, r row) (float64, error) {
	const clients = 4
	count, err := s.countFor(50 * time.Millisecond)
	if err != nil {
		return 0, err
	}
	request := []any{r.command}
	for i := 0; r.command == "MGET" && i < clients; i++ {
		request = append(request, fmt.Sprint("c:", i))
	}
	running, stop := context.WithTimeout(ctx, time.Minute)
	ended := make(chan error)
	go func() {
		ended <- s.crowd(clients, func(client *redis.Client, name string) (err error) {
			for err == nil && running.Err() == nil {
				err = client.Eval(ctx, slowScript, []string{name}, count).Err()
			}
			return err
		})
	}()
	time.Sleep(500 * time.Millisecond)
	began := time.Now()
	err = s.Do(ctx, request...).Err()
	took := time.Since(began)
	stop()
	return float64(took.Microseconds()) / 1000, errors.Join(err, <-ended)
}

// wallPerEntry times the XADDs that serve the first of a consumer group's blocked readers.
func wallPerEntry(s *server, r row) (float64, error) {
	const entries = 100
	if err := s.XGroupCreateMkStream(ctx, "stream", "group", "$").Err(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- s.crowd(r.items, func(client *redis.Client, name string) error {
			return client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "group", Consumer: name, Streams: []string{"stream", ">"}, Count: 1}).Err()
		})
	}()
	for s.InfoMap(ctx, "clients").Item("Clients", "blocked_clients") != strconv.Itoa(r.items) {
		select {
		case err := <-ended:
			return 0, err
		case <-time.After(10 * time.Millisecond):
		}
	}
	began := time.Now()
	for range entries {
		if err := s.XAdd(ctx, &redis.XAddArgs{Stream: "stream", Values: []string{"f", "v"}}).Err(); err != nil {
			return 0, err
		}
	}
	took := time.Since(began)
	err := s.Eval(ctx, "for i = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'f', 'v') end return 1", []string{"stream"}, r.items).Err()
	return float64(took.Microseconds()) / entries, errors.Join(err, <-ended)
}
