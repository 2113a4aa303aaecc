package metrics

import (
	"net/http"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"

	"moonbase/server/stats"
)

type fixedReport struct {
	Source
	fields []stats.Field
}

func (r fixedReport) Report() *stats.Report { return &stats.Report{Fields: r.fields} }

func TestReplicationLag(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{fixedReport{fields: []stats.Field{
		{Name: "master_link_status", Value: stats.Link(false)},
		{Name: "slave0", Value: stats.Replica{Host: "::1", Port: 7, LagBytes: 42, LagSeconds: 3}},
		{Name: "slave1", Value: stats.Replica{Index: 1, Host: "::1", Port: 7, LagBytes: 10}},
	}}})
	page := assert.HTTPBody(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP, http.MethodGet, "/", nil)
	assert.Contains(t, page, `moonbase_replica_lag_bytes{index="0",replica="[::1]:7"} 42`)
	assert.Contains(t, page, `moonbase_replica_lag_seconds{index="0",replica="[::1]:7"} 3`)
	assert.Contains(t, page, "moonbase_primary_link_up 0")
}
