package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// items are the data sets whose memory is measured. A "%" verb in a word of the
// command takes the item's number.
var items = []row{
	{name: "strings", items: 2e6, command: "SET key:%012d " + value32},
	{name: "integers with an expiry", items: 2e6, command: "SET key:%012d 42 EX 3600"},
	{name: "hashes of three fields", items: 5e5, command: "HSET key:%012d name user%d age 42 city Lisbon"},
	{name: "sorted set members", items: 1e6, command: "ZADD zset %d member:%09d"},
}

// bytesPerItem is the growth of resident memory, ten seconds after loading.
func bytesPerItem(s *server, r row) (float64, error) {
	_, before, err := s.usage()
	if err != nil {
		return 0, err
	}
	if err := s.load(r); err != nil {
		return 0, err
	}
	time.Sleep(10 * time.Second)
	_, after, err := s.usage()
	return float64(after-before) / float64(r.items), err
}

const evictionLimit = 200 << 20

var (
	evictionOptions = []string{"--maxmemory", strconv.Itoa(evictionLimit), "--maxmemory-policy", "allkeys-lru"}
	evicted         = row{name: "strings", items: 6e6, command: "SET key:%012d " + value32 + value32}
)

// peakOverLimit is the most resident memory during a load, in times maxmemory.
func peakOverLimit(s *server, r row) (float64, error) {
	loaded := make(chan error, 1)
	go func() { loaded <- s.load(r) }()
	for peak := 0; ; {
		_, resident, err := s.usage()
		if err != nil {
			return 0, err
		}
		peak = max(peak, resident)
		select {
		case err := <-loaded:
			return float64(peak) / evictionLimit, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// load sends a row's command once for each of its items.
func (s *server) load(r row) error {
	words, pipeline := strings.Fields(r.command), s.Pipeline()
	for item := range r.items {
		args := make([]any, len(words))
		for i, word := range words {
			if args[i] = word; strings.Contains(word, "%") {
				args[i] = fmt.Sprintf(word, item)
			}
		}
		if pipeline.Do(ctx, args...); pipeline.Len() == 1000 || item == r.items-1 {
			if _, err := pipeline.Exec(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
