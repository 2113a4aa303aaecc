package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	largeValuesLimit = 256 << 20
	outputLimit      = 512 << 20
	scriptLimit      = 64 << 20
)

var besideLocks = []row{
	{name: "spread", items: 2e5, setup: "SET lock:%d lock:1:me", command: "SET k:%d v"},
	{name: "one tag", items: 2e5, setup: "SET {tag}lock:%d lock:1:me", command: "SET {tag}k:%d v"},
}

func init() {
	largeValues := []string{"--maxmemory", strconv.Itoa(largeValuesLimit), "--maxmemory-policy", "allkeys-lru"}
	groups = append(groups,
		group{name: wide + "eviction of large values", unit: "peak ÷ maxmemory", options: largeValues, measure: peakWithLargeValues,
			rows: []row{{name: "1 MB", items: 1e6}, {name: "10 MB", items: 1e7}}},
		group{name: wide + "multiplied replies", unit: "peak ÷ output limit", measure: peakWithMultipliedReply,
			options: []string{"--client-output-buffer-limit", fmt.Sprintf("normal %d 0 0", outputLimit)},
			rows: []row{
				{name: "MGET", setup: "SET k", command: "MGET" + strings.Repeat(" k", 400)},
				{name: "HMGET", setup: "HSET k f", command: "HMGET k" + strings.Repeat(" f", 400)},
				{name: "SRANDMEMBER", setup: "SADD k", command: "SRANDMEMBER k -400"},
			}},
		group{name: wide + "multiplied arguments", unit: "peak MB", measure: peakWithMultipliedArguments,
			rows: []row{{name: "RPUSH", items: 1000}}},
		group{name: wide + "eviction beside locks", unit: "CPU µs", measure: cpuBesideLocks(200_000), rows: besideLocks},
		group{name: wide + "refusal beside locks", unit: "CPU µs", measure: cpuBesideLocks(-2000), rows: besideLocks},
	)
}

// peakResident is the most bytes that the server has had in memory.
func (s *server) peakResident() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kilobytes float64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &kilobytes)
	return kilobytes * 1024, err
}

// peakWithLargeValues has four clients write six times maxmemory, in values of r.items bytes.
func peakWithLargeValues(s *server, r row) (float64, error) {
	if _, err := s.drive(6*largeValuesLimit/r.items, 1, []string{"-c", "4", "-t", "set", "-d", strconv.Itoa(r.items)}); err != nil {
		return 0, err
	}
	peak, err := s.peakResident()
	return peak / largeValuesLimit, err
}

// peakWithMultipliedReply stores 10 MB, and asks for it many times in one command.
func peakWithMultipliedReply(s *server, r row) (float64, error) {
	if err := s.Do(ctx, append(asArgs(r.setup), strings.Repeat("v", 1e7))...).Err(); err != nil {
		return 0, err
	}
	// The shared client would send the request again when its connection closes.
	options := *s.Options()
	options.MaxRetries = -1
	once := redis.NewClient(&options)
	defer once.Close()
	if err := once.Do(ctx, asArgs(r.command)...).Err(); err == nil {
		return 0, errors.New("the reply passed the output limit")
	}
	peak, err := s.peakResident()
	return peak / outputLimit, err
}

// peakWithMultipliedArguments has a script pass one string of 1 MB to a command many times.
func peakWithMultipliedArguments(s *server, r row) (float64, error) {
	if s.moonbase {
		if err := s.ConfigSet(ctx, "script-memory-limit", strconv.Itoa(scriptLimit)).Err(); err != nil {
			return 0, err
		}
	}
	const script = `local s, t = string.rep("v", 1e6), {} for i = 1, ARGV[1] do t[i] = s end return redis.call("RPUSH", KEYS[1], unpack(t))`
	if err := s.Eval(ctx, script, []string{"k"}, r.items).Err(); err != nil && !s.moonbase { // Peers have no such limit.
		return 0, err
	}
	peak, err := s.peakResident()
	return peak / 1e6, err
}

// cpuBesideLocks times writes to a server whose held locks leave room bytes of maxmemory.
func cpuBesideLocks(room int) func(*server, row) (float64, error) {
	return func(s *server, r row) (float64, error) {
		if err := s.load(row{command: r.setup, items: r.items}); err != nil {
			return 0, err
		}
		info, err := s.InfoMap(ctx, "memory").Result()
		if err != nil {
			return 0, err
		}
		used, err := strconv.Atoi(info["Memory"]["used_memory"])
		if err != nil {
			return 0, err
		}
		if err := s.Do(ctx, "CONFIG", "SET", "maxmemory", used+room, "maxmemory-policy", "allkeys-lru").Err(); err != nil {
			return 0, err
		}
		const calls = 100_000
		return s.cpuFor(func() (int, error) {
			pipeline := s.Pipeline()
			for i := range calls {
				if pipeline.Do(ctx, asArgs(fmt.Sprintf(r.command, i))...); pipeline.Len() == 1000 {
					if _, err := pipeline.Exec(ctx); err != nil && (room > 0 || !redis.IsOOMError(err)) {
						return 0, err
					}
				}
			}
			return calls, nil
		})
	}
}

func asArgs(command string) (args []any) {
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	return args
}
