package metrics

import (
	"net/http"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
)

func TestReplicationLag(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		collectInfo(out, map[string]string{
			"master_repl_offset": "100", "master_link_status": "down", "slave_priority": "1",
			"slave0": "ip=::1,port=7,state=online,offset=58,lag=3",
			"slave1": "ip=::1,port=7,state=online,offset=90,lag=0",
		})
	}))
	page := assert.HTTPBody(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP, http.MethodGet, "/", nil)
	assert.Contains(t, page, `moonbase_replica_lag_bytes{index="0",replica="[::1]:7"} 42`)
	assert.Contains(t, page, `moonbase_replica_lag_seconds{index="0",replica="[::1]:7"} 3`)
	assert.Contains(t, page, "moonbase_primary_link_up 0")
}
