package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// wide starts the names of the many groups that run only when asked for.
const wide = "wide/"

func init() {
	for _, pipeline := range []int{1, 4, 32} {
		for _, size := range []int{32, 256, 2048} {
			groups = append(groups, group{name: fmt.Sprintf(wide+"redis-benchmark/P%d/%dB", pipeline, size), unit: "CPU µs",
				pinned: true, measure: cpuPerCall(pipeline), rows: defaultTests(pipeline, size)})
		}
	}
	groups = append(groups,
		group{name: wide + "fan-out", unit: "CPU µs a message", pinned: true, measure: cpuPerMessage, rows: []row{
			{name: "1 subscriber", command: "SUBSCRIBE news", items: 1},
			{name: "10 subscribers", command: "SUBSCRIBE news", items: 10},
			{name: "200 subscribers", command: "SUBSCRIBE news", items: 200},
			{name: "10 by pattern", command: "PSUBSCRIBE n*", items: 10},
		}},
		group{name: wide + "restart", unit: "CPU ms", pinned: true, measure: cpuToRestart, rows: restarts},
		group{name: wide + "three keys", unit: "CPU µs", pinned: true, measure: cpuPerCall(32), rows: []row{
			{name: "KEYS", command: "KEYS *", setup: threeKeys, items: 1},
			{name: "SCAN", command: "SCAN 0", setup: threeKeys, items: 1},
			{name: "RANDOMKEY", command: "RANDOMKEY", setup: threeKeys, items: 1},
		}})
}

var restarts = []row{
	{name: "short lists", command: "RPUSH @ element:#", items: 20},
	{name: "long lists", command: "RPUSH @ element:#", items: 1e5},
	{name: "small sorted sets", command: "ZADD @ ? member:#", items: 20},
	{name: "large sorted sets", command: "ZADD @ ? member:#", items: 1e5},
	{name: "integer sets", command: "SADD @ ?00#", items: 100},
	{name: "small sets", command: "SADD @ member:#", items: 20},
	{name: "small hashes", command: "HSET @ field:# ?", items: 20},
	{name: "streams", command: "XADD @ * field #", items: 1e5},
}

const threeKeys = "MSET a 1 b 2 c 3"

// defaultTests are the requests that redis-benchmark sends when it is given none.
// Spelt out, each can be timed alone, and finds the data that it needs.
func defaultTests(pipeline, size int) []row {
	data := strings.Repeat("x", size)
	store, push := "SET "+key+" "+data, "LPUSH list "+data
	rows := []row{
		{name: "SET", command: store},
		{name: "GET", command: "GET " + key, setup: store, items: 1e5},
		{name: "LPUSH", command: push},
		{name: "RPUSH", command: "RPUSH list " + data},
		{name: "LPOP", command: "LPOP list", setup: push, consumes: true},
		{name: "RPOP", command: "RPOP list", setup: push, consumes: true},
		{name: "HSET", command: "HSET hash element:__rand_int__ " + data},
		{name: "MSET", command: "MSET" + strings.Repeat(" "+key+" "+data, 10)},
		{name: "XADD", command: "XADD stream * field " + data},
	}
	for _, n := range []int{100, 300, 500, 600} {
		rows = append(rows, row{name: fmt.Sprint("LRANGE_", n), command: fmt.Sprint("LRANGE list 0 ", n-1), setup: push, items: 1000})
	}
	if size == len(value32) { // The others have no value.
		const add, rank = "SADD set element:__rand_int__:__rand_int__", "ZADD zset __rand_int__ element:__rand_int__:__rand_int__"
		rows = append(rows,
			row{name: "PING_INLINE", command: "-t ping_inline"},
			row{name: "PING_MBULK", command: "PING"},
			row{name: "INCR", command: "INCR " + key},
			row{name: "SADD", command: "SADD set element:__rand_int__"},
			row{name: "SPOP", command: "SPOP set", setup: add, consumes: true},
			row{name: "ZADD", command: "ZADD zset __rand_int__ element:__rand_int__"},
			row{name: "ZPOPMIN", command: "ZPOPMIN zset", setup: rank, consumes: true})
	}
	for i := range rows {
		rows[i].warmUp = 50 * pipeline
	}
	return rows
}

// cpuPerMessage publishes pipelines of messages to a row's items, which are subscribers.
func cpuPerMessage(s *server, r row) (float64, error) {
	const depth = 32
	wires, err := s.dial(1 + r.items)
	if err != nil {
		return 0, err
	}
	words := strings.Fields(r.command)
	for _, w := range wires[1:] {
		if err := send(w, [][]byte{endPipeline(appendRequest(nil, words...))}); err != nil {
			return 0, err
		}
	}
	message := appendRequest(nil, "message", "news", value32)
	if words[0] == "PSUBSCRIBE" {
		message = appendRequest(nil, "pmessage", words[1], "news", value32)
	}
	pipeline := [][]byte{endPipeline(bytes.Repeat(appendRequest(nil, "PUBLISH", "news", value32), depth))}
	cost, err := s.cpuPerStep(func(int) error {
		err := exchange(wires[:1], pipeline, false)
		for i := 1; i < len(wires) && err == nil; i++ {
			_, err = io.ReadFull(wires[i], wires[i].buf[:depth*len(message)])
		}
		return err
	})
	return cost / depth, err
}

// cpuToRestart is what a program spends on starting from its own snapshot of
// collections that have two million items in all.
func cpuToRestart(s *server, r row) (float64, error) {
	wires, err := s.dial(1)
	if err != nil {
		return 0, err
	}
	size := shape{collections: 2e6 / r.items, items: r.items}
	if err := errors.Join(send(wires[0], size.stock(family{fill: r.command})), s.Save(ctx).Err()); err != nil {
		return 0, err
	}
	again, err := start(s.program, s.moonbase, s.pinned, []string{"--dir", s.dir})
	if err != nil {
		return 0, err
	}
	defer again.stop()
	if err := again.await("loading:0", 5*time.Millisecond, func() {}); err != nil {
		return 0, err
	}
	cpu, _, err := again.usage()
	if keys := again.DBSize(ctx).Val(); err == nil && keys != int64(size.collections) {
		err = fmt.Errorf("it loaded %d keys of %d", keys, size.collections)
	}
	return cpu.Seconds() * 1000, err
}
