package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

func init() {
	groups = append(groups, group{name: "beside slow scripts", unit: "p99 µs", measure: tailLatency, rows: []row{get}})
}

// slowScript holds one key while it counts to ARGV[1].
const slowScript = `local n = 0 for i = 1, tonumber(ARGV[1]) do n = n + i end return redis.call('SET', KEYS[1], n)`

// countFor returns the argument with which slowScript takes about this long.
func (s *server) countFor(d time.Duration) (int, error) {
	const trial = 5_000_000
	began := time.Now()
	err := s.Eval(ctx, slowScript, []string{"slow"}, trial).Err()
	return int(trial * d / time.Since(began)), err
}

// tailLatency times one client's GETs while another runs 50 ms scripts on end.
func tailLatency(s *server, _ row) (float64, error) {
	count, err := s.countFor(50 * time.Millisecond)
	if err != nil {
		return 0, err
	}

	running, stop := context.WithTimeout(ctx, time.Duration(*seconds*float64(time.Second)))
	defer stop()
	failure := make(chan error, 1)
	go func() {
		var err error
		for err == nil && running.Err() == nil {
			err = s.Eval(ctx, slowScript, []string{"slow"}, count).Err()
		}
		failure <- err
	}()

	var latencies []time.Duration
	for i := 0; running.Err() == nil; i++ {
		time.Sleep(time.Millisecond) // Or the gaps between scripts would hold most of the samples.
		began := time.Now()
		if err := s.Get(ctx, "k:"+strconv.Itoa(i)).Err(); !errors.Is(err, redis.Nil) {
			return 0, err
		}
		latencies = append(latencies, time.Since(began))
	}
	slices.Sort(latencies)
	return float64(latencies[len(latencies)*99/100].Microseconds()), <-failure
}
