package metrics_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/server/servertest"
)

func TestMetrics(t *testing.T) {
	port := servertest.FreePort(t)
	c := servertest.Start(t, "--bind", "127.0.0.1", "--metrics-port", port, "--appendfsync", "always").Dial()
	c.Do("SET", "k", "v")
	c.Do("INCR", "k")
	c.Do("INCR")
	c.Do("RATELIMIT.FIXED", "r", "1", "1000")

	status, page := servertest.Get(t, port, "/metrics")
	assert.Equal(t, http.StatusOK, status)
	for _, line := range []string{
		`moonbase_commands_total{command="ratelimit.fixed"} 1`, `moonbase_command_errors_total{command="incr"} 1`,
		`moonbase_command_rejections_total{command="incr"} 1`, `moonbase_command_duration_seconds_count{command="ratelimit.fixed"} 1`,
		`moonbase_keys{db="0"} 2`, "moonbase_connected_clients 1", "moonbase_script_restarts_total 0", "moonbase_module_reloads_total 0",
	} {
		assert.Contains(t, page, "\n"+line+"\n")
	}
	assert.Regexp(t, `\nmoonbase_fsync_duration_seconds_count [1-9]`, page)
	assert.Regexp(t, `\nmoonbase_memory_used_bytes [1-9]`, page)

	status, page = servertest.Get(t, port, "/healthz")
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, "ok\n", page)
}
