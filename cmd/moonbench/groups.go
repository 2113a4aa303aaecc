package main

import (
	"cmp"
	"embed"
	"strings"
	"time"
)

//go:embed workloads/*.lua
var workloads embed.FS

// group is rows that are measured in the same way, each on a fresh server.
type group struct {
	name, unit string
	pinned     bool
	// alone says that the peers have nothing like it.
	alone bool
	// against, if set, names a second way to run Moonbase, which stands in for the peers.
	against string
	options []string
	measure func(*server, row) (float64, error)
	// compare, if set, stands in for measure. It starts the programs itself, and
	// returns the samples of each.
	compare func(r row, programs []string) ([][]float64, error)
	rows    []row
}

// row is one kind of call.
type row struct {
	name string
	// command is the request. A first word of "NAME.lua" stands for EVALSHA of
	// that workload on one random key.
	command string
	// setup, unless empty, is a request that fills the keys first.
	setup string
	// items is how many times the setup is sent or, without one, the command of a row that loads data.
	items int
	// consumes says that each call uses up an item, so the setup goes before every run.
	consumes bool
	// module, unless empty, is Lua for Moonbase to load first.
	module string
	// warmUp, unless 0, is how many calls the first run makes.
	warmUp int
}

const (
	key     = "k:__rand_int__"
	value32 = "0123456789abcdef0123456789abcdef"
)

var (
	set     = row{name: "SET", command: "SET " + key + " " + value32}
	get     = row{name: "GET", command: "GET " + key, setup: set.command, items: 1e6}
	window  = row{name: "window", command: "window.lua 100 60000"}
	compute = row{name: "compute", command: "compute.lua"}
	scripts = []row{
		{name: "unlock", command: "unlock.lua me"},
		window,
		{name: "bucket", command: "bucket.lua 100 10"},
		{name: "sliding", command: "sliding.lua 10 60000 __rand_int__"},
		{name: "json", command: "json.lua /item/__rand_int__"},
	}
	plain = []row{
		set,
		get,
		{name: "INCR", command: "INCR " + key},
		{name: "HSET", command: "HSET hash f:__rand_int__ " + value32},
		{name: "ZADD", command: "ZADD zset __rand_int__ m:__rand_int__"},
		{name: "SADD", command: "SADD set m:__rand_int__"},
		{name: "LPUSH", command: "LPUSH list " + value32},
		{name: "XADD", command: "XADD stream * field " + value32},
	}
)

var groups = []group{
	{name: "scripts", unit: "CPU µs", pinned: true, measure: cpuPerCall(32), rows: scripts},
	{name: "compute", unit: "CPU µs", pinned: true, measure: cpuPerCall(32), rows: []row{compute}},
	{name: "commands", unit: "CPU µs", pinned: true, measure: cpuPerCall(32), rows: plain},
	{name: "unpipelined scripts", unit: "CPU µs", pinned: true, measure: cpuPerCall(1), rows: scripts},
	{name: "unpipelined commands", unit: "CPU µs", pinned: true, measure: cpuPerCall(1), rows: []row{set, get}},
	{name: "every core", unit: "wall µs", measure: wallPerCall(32), rows: []row{compute}},
	{name: "fsync always", unit: "wall µs", options: syncAlways, measure: wallPerCall(1), rows: []row{set, window}},
	{name: "one replica", unit: "CPU µs", pinned: true, options: syncAtOnce, measure: cpuWithReplica, rows: []row{set, window}},
	{name: "full synchronisation", unit: "seconds", options: syncAtOnce, measure: fullSyncTime, rows: []row{items[0], items[2]}},
	{name: "memory", unit: "bytes each", measure: bytesPerItem, rows: items},
	{name: "eviction", unit: "peak ÷ maxmemory", options: evictionOptions, measure: peakOverLimit, rows: []row{evicted}},
}

func cpuPerCall(pipeline int) func(*server, row) (float64, error) {
	return func(s *server, r row) (float64, error) {
		cpu, _, err := timeCalls(s, r, pipeline)
		return cpu, err
	}
}

func wallPerCall(pipeline int) func(*server, row) (float64, error) {
	return func(s *server, r row) (float64, error) {
		_, wall, err := timeCalls(s, r, pipeline)
		return wall, err
	}
}

// timeCalls warms the server up, and then returns the microseconds per call of
// the first run that lasts long enough.
func timeCalls(s *server, r row, pipeline int) (cpu, wall float64, err error) {
	if r.setup != "" && !r.consumes {
		if _, err := s.drive(r.items, 32, strings.Fields(r.setup)); err != nil {
			return 0, 0, err
		}
	}
	words, err := s.request(r.command)
	if err != nil {
		return 0, 0, err
	}
	for calls, warm := cmp.Or(r.warmUp, 20_000+6000*pipeline), false; ; warm = true {
		if r.consumes {
			if _, err := s.drive(calls, 32, strings.Fields(r.setup)); err != nil {
				return 0, 0, err
			}
		}
		var took time.Duration
		cpu, err := s.cpuFor(func() (_ int, err error) {
			took, err = s.drive(calls, pipeline, words)
			return calls, err
		})
		if err != nil || warm && took.Seconds() >= *seconds {
			return cpu, float64(took) / float64(time.Microsecond) / float64(calls), err
		}
		calls = (int(float64(calls)*1.25**seconds/took.Seconds())/pipeline + 1) * pipeline
	}
}

// request returns the words of a row's command, after loading its script.
func (s *server) request(command string) ([]string, error) {
	words := strings.Fields(command)
	if !strings.HasSuffix(words[0], ".lua") {
		return words, nil
	}
	source, err := workloads.ReadFile("workloads/" + words[0])
	if err != nil {
		return nil, err
	}
	sha, err := s.ScriptLoad(ctx, string(source)).Result()
	return append([]string{"EVALSHA", sha, "1", key}, words[1:]...), err
}
