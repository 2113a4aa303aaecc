// Package metrics serves a server's counters to Prometheus, and its health to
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

	"moonbase/server/stats"
)

const (
	// maxConnections keeps within the descriptors that maxclients leaves free.
	maxConnections = 8
	ioTimeout      = 10 * time.Second
)

// Source is the server that is watched.
type Source interface {
	Report() *stats.Report
	// Unhealthy and Unready return the reason, or "".
	Unhealthy() string
	Unready() string
}

// Limit bounds the connections that l hands out at once.
func Limit(l net.Listener) net.Listener { return netutil.LimitListener(l, maxConnections) }

// NewServer returns the server of /metrics, /healthz and /readyz.
func NewServer(source Source, log *slog.Logger) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{source}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}))
	mux.Handle("GET /healthz", probe(source.Unhealthy))
	mux.Handle("GET /readyz", probe(source.Unready))
	server := &http.Server{Handler: mux, ErrorLog: errorLog, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, MaxHeaderBytes: 16 << 10}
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
