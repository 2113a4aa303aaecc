// Package metrics serves an engine's counters to Prometheus, and its health to
// whatever supervises it.
package metrics

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"moonbase/server/command"
)

const (
	// maxConnections keeps within the descriptors that maxclients leaves free.
	maxConnections = 8
	patience       = 10 * time.Second
)

// Limit bounds the connections that l hands out at once.
func Limit(l net.Listener) net.Listener { return netutil.LimitListener(l, maxConnections) }

// NewServer returns the server of /metrics, /healthz and /readyz.
func NewServer(engine *command.Engine, log *slog.Logger) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{engine}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}))
	mux.Handle("GET /healthz", probe(engine.Unhealthy))
	mux.Handle("GET /readyz", probe(engine.Unready))
	server := &http.Server{Handler: mux, ErrorLog: errorLog, ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: 16 << 10}
	server.SetKeepAlivesEnabled(false) // An idle scraper would hold one of the few connections.
	return server
}

// probe answers 503 with what check returns, or 200 if that is "".
func probe(check func() (fault string)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if fault := check(); fault != "" {
			http.Error(w, fault, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
