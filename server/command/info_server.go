package command

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"moonbase/server/process"
)

func init() {
	registerInfo("Server", writeServerInfo)
	registerInfo("Clients", func(e *Engine, r *report) {
		r.field("connected_clients", len(e.allSessions()))
		r.field("blocked_clients", e.stats.blockedClients.Load())
	})
	registerInfo("CPU", func(_ *Engine, r *report) {
		user, system := process.CPU()
		r.field("used_cpu_sys", fmt.Sprintf("%.6f", system.Seconds()))
		r.field("used_cpu_user", fmt.Sprintf("%.6f", user.Seconds()))
		r.field("used_cpu_sys_children", "0.000000") // Moonbase never forks.
		r.field("used_cpu_user_children", "0.000000")
	})
	registerInfo("Cluster", func(_ *Engine, r *report) { r.field("cluster_enabled", 0) })
	registerInfo("Keyspace", writeKeyspaceInfo)
}

func writeServerInfo(e *Engine, r *report) {
	now := e.clock.Now()
	uptime := now.Sub(e.started)
	r.field("redis_version", RedisVersion)
	r.field("moonbase_version", Version)
	r.field("redis_mode", "standalone")
	r.field("os", runtime.GOOS+" "+runtime.GOARCH)
	r.field("arch_bits", strconv.IntSize)
	r.field("go_version", runtime.Version())
	r.field("process_id", os.Getpid())
	r.field("run_id", e.stats.runID)
	r.field("tcp_port", e.tcpPort())
	r.field("server_time_usec", now.UnixMicro())
	r.field("uptime_in_seconds", int64(uptime/time.Second))
	r.field("uptime_in_days", int64(uptime/(24*time.Hour)))
}

func writeKeyspaceInfo(e *Engine, r *report) {
	for db := range e.keyspace.Databases() {
		if keys, volatile := e.keyspace.Size(db); keys > 0 {
			r.field(fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", keys, volatile, e.keyspace.AverageTTL(db)))
		}
	}
}
