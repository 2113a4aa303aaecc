package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Settings of eviction.
var (
	MaxMemory = size(Row{Name: "maxmemory", Default: "0",
		Doc: "The most memory that the data may take, or 0 for no limit. Leave the process half as much again, and room for large requests in flight. The collector works to stay within that, and within a cgroup's limit, unless `GOMEMLIMIT` is set."}, 0, math.MaxInt64)
	MaxMemoryPolicy = choice(Row{Name: "maxmemory-policy", Default: "noeviction",
		Doc: "Which keys are evicted at `maxmemory`. Locks, queues and other keys that modules spare never are. When none can be, commands that add data are refused."},
		"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "volatile-lrm",
		"allkeys-lru", "allkeys-lfu", "allkeys-random", "allkeys-lrm", "noeviction")
	MaxMemorySamples = integer(Row{Name: "maxmemory-samples", Default: "5",
		Doc: "How many keys are looked at for each one evicted. More is slower and more exact."}, 1, 64)
	LFULogFactor = integer(Row{Name: "lfu-log-factor", Default: "10",
		Doc: "How slowly a key's count of uses grows under the `lfu` policies."}, 0, math.MaxInt32)
	LFUDecayTime = integer(Row{Name: "lfu-decay-time", Default: "1",
		Doc: "The minutes that a key lies unused for its count of uses to drop by one, or 0 for never."}, 0, math.MaxInt32)
)

// The value is checked as Redis checks it, though no client is ever evicted.
var _ = declare(Row{Name: "maxmemory-clients", Default: "0", Support: Meaningless}, parseSizeOrPercentage, func(s string) string { return s })

func parseSizeOrPercentage(text string) (string, error) {
	digits, isPercentage := strings.CutSuffix(text, "%")
	if percent, err := strconv.ParseUint(digits, 10, 64); isPercentage && err == nil {
		if percent > 100 {
			return "", errors.New("percentage argument must be less or equal to 100")
		}
		return text, nil
	}
	size, err := parseSize(text)
	if err != nil {
		return "", errors.New("argument must be a memory or percent value")
	}
	return strconv.FormatInt(size, 10), nil
}
