package admin_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestCallsAndErrorsAreCounted(t *testing.T) {
	s := servertest.Start(t)
	client, c := s.Client(), s.Dial()
	client.Ping(t.Context())
	c.Do("CONFIG", "RESETSTAT")
	for _, request := range [][]string{
		{"SET", "k", "v", "EX", "100"}, {"GET", "k"}, {"GET", "missing"}, {"GET"}, {"LPUSH", "k", "v"},
		{"EVAL", "return redis.call('lpush', 'k', 'v')", "0"}, // Each is one error, passed on.
		{"EVAL", "return redis.pcall('lpush', 'k', 'v')", "0"},
		{"EVAL", "return {err='MY:CODE text'}", "0"},
	} {
		c.Do(request...)
	}
	s.Clock.Advance(time.Second)
	fields := servertest.InfoFields(t, client)
	for name, want := range map[string]string{
		"cmdstat_get": `^calls=2,usec=\d+,usec_per_call=[\d.]+,rejected_calls=1,failed_calls=0$`, "cmdstat_lpush": `^calls=3,.*failed_calls=3$`,
		"cmdstat_eval": `^calls=3,.*failed_calls=3$`, "latency_percentiles_usec_get": `^p50=[\d.]+,p99=[\d.]+,p99.9=[\d.]+$`,
		"errorstat_ERR": "^count=1$", "errorstat_WRONGTYPE": "^count=3$", "errorstat_MY_CODE": "^count=1$", "total_error_replies": "^5$",
		"total_net_input_bytes": `^3\d\d$`, "total_net_output_bytes": `^[34]\d\d$`,
		"total_commands_processed": "^10$", "keyspace_hits": "^1$", "keyspace_misses": "^1$", "db0": "^keys=1,expires=1,avg_ttl=(99000|0)",
	} {
		assert.Regexp(t, want, fields[name], name)
	}
	assert.Regexp(t, `^\*2 "get" \*4 "calls" :2 "histogram_usec" \*\d .*:2$`, servertest.OneLine(c.Do("LATENCY", "HISTOGRAM", "GET", "nothing")))

	c.Do("CONFIG", "RESETSTAT")
	c.Do("CONFIG", "SET", "latency-tracking", "no")
	c.Do("GET", "k")
	fields = servertest.InfoFields(t, client)
	assert.Regexp(t, "^calls=1,.*rejected_calls=0", fields["cmdstat_get"])
	assert.NotContains(t, fields, "errorstat_ERR")
	assert.Equal(t, "*0\r\n", c.Do("LATENCY", "HISTOGRAM", "get"))
}

func TestErrorCodesAreBounded(t *testing.T) {
	c := servertest.Start(t).Dial()
	for i := range 200 {
		c.Do("EVAL", "return {err=ARGV[1]}", "0", fmt.Sprintf("CODE%d text", i))
	}
	info := c.Do("INFO")
	require.Contains(t, info, "total_error_replies:200\r\n")
	assert.Equal(t, 128, strings.Count(info, "errorstat_"))
}

func TestLolwutGivesTheVersion(t *testing.T) {
	c := servertest.Start(t).Dial()
	assert.Contains(t, c.Do("LOLWUT"), "Redis ver. "+c.Info("redis_version")+"\n")
	assert.Equal(t, c.Do("LOLWUT"), c.Do("LOLWUT", "VERSION", "5", "10"))
	assert.Contains(t, c.Do("LOLWUT", "VERSION", "x"), "not an integer")
}

func TestInfoMeasuresClientsAndTraffic(t *testing.T) {
	s := servertest.Start(t)
	admin, queuing, deaf := s.Dial(), s.Dial(), s.Dial()
	above := func(field string, least float64) func() bool {
		return func() bool {
			value, err := strconv.ParseFloat(admin.Info(field), 64)
			require.NoError(t, err, field)
			return value > least
		}
	}
	megabyte := strings.Repeat("x", 1<<20)
	admin.Do("SET", "big", megabyte)
	queuing.Do("MULTI")
	queuing.Do("SET", "k", megabyte)
	for range 40 {
		deaf.Send("GET", "big")
	}
	for field, least := range map[string]float64{
		"client_recent_max_input_buffer": 1e6, "client_recent_max_output_buffer": 1e7, "mem_clients_normal": 1e7,
		"total_system_memory": 1e8, "mem_clients_slaves": -1, "evicted_clients": -1,
	} {
		servertest.Await(t, field, above(field, least))
	}
	for _, field := range []string{"instantaneous_input_kbps", "instantaneous_output_kbps"} {
		servertest.Await(t, field, above(field, 0))
	}
}
