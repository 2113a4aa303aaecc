package metrics

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"moonbase/server/stats"
	"moonbase/server/version"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("moonbase_"+name, help, labels, nil)
}

// infoMetric is a number that INFO also gives.
type infoMetric struct {
	field string
	kind  prometheus.ValueType
	desc  *prometheus.Desc
}

func fromInfo(field, name, help string) infoMetric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return infoMetric{field, kind, describe(name, help)}
}

var infoMetrics = []infoMetric{
	fromInfo("loading", "loading", "1 while the stored data is being loaded."),
	fromInfo("connected_clients", "connected_clients", "Clients that are connected."),
	fromInfo("blocked_clients", "blocked_clients", "Clients that wait in a blocking command."),
	fromInfo("maxclients", "max_clients", "The maxclients setting."),
	fromInfo("total_connections_received", "connections_total", "Connections that were accepted."),
	fromInfo("rejected_connections", "rejected_connections_total", "Connections that maxclients or protected mode turned away."),
	fromInfo("total_net_input_bytes", "received_bytes_total", "Bytes read from clients."),
	fromInfo("total_net_output_bytes", "sent_bytes_total", "Bytes written to clients."),
	fromInfo("used_memory", "memory_used_bytes", "Memory that counts against maxmemory."),
	fromInfo("maxmemory", "memory_max_bytes", "The maxmemory setting."),
	fromInfo("keyspace_hits", "keyspace_hits_total", "Reads that found their key."),
	fromInfo("keyspace_misses", "keyspace_misses_total", "Reads that did not find their key."),
	fromInfo("expired_keys", "expired_keys_total", "Keys that expired."),
	fromInfo("evicted_keys", "evicted_keys_total", "Keys that were evicted."),
	fromInfo("script_restarts", "script_restarts_total", "Scripts that were undone and run again with more locks."),
	fromInfo("module_reloads", "module_reloads_total", "Reloads that changed the modules' commands."),
	fromInfo("modules_failing", "modules_failing", "Modules whose latest file did not load."),
	fromInfo("rdb_changes_since_last_save", "changes_since_snapshot", "Changes that the last snapshot lacks."),
	fromInfo("rdb_last_save_time", "last_snapshot_timestamp_seconds", "When the last snapshot was saved."),
	fromInfo("aof_current_size", "aof_size_bytes", "The size of the append-only file."),
	fromInfo("connected_slaves", "connected_replicas", "Replicas that are connected."),
	fromInfo("master_repl_offset", "replication_offset_bytes", "The position in the replication stream."),
	fromInfo("master_link_status", "primary_link_up", "On a replica, 1 while its link to the primary is up."),
	fromInfo("master_last_io_seconds_ago", "primary_last_io_seconds", "On a replica, the time since it heard from its primary."),
	fromInfo("raft_is_leader", "raft_leader", "In a cluster, 1 on the shard's leader."),
	fromInfo("raft_term", "raft_term", "The Raft term, which each election raises."),
	fromInfo("raft_quorum", "raft_quorum", "1 while the node knows a leader that is in touch with a majority."),
	fromInfo("raft_ready", "raft_ready", "1 while the node leads, or follows and is up to date."),
	fromInfo("raft_commit_index", "raft_commit_index", "The last entry that the node knows to be committed."),
	fromInfo("raft_applied_index", "raft_applied_index", "The last entry that the node has applied."),
	fromInfo("raft_clock_skew_ms", "raft_clock_skew_milliseconds", "How far the wall clock is ahead of the shard's time."),
	fromInfo("raft_refused_peers", "raft_refused_peers_total", "Callers and messages that were not taken for a member's."),
}

var (
	build      = describe("build_info", "Always 1.", "version")
	calls      = describe("commands_total", "Calls of a command, from clients and from scripts.", "command")
	failures   = describe("command_errors_total", "Calls that ran and gave an error.", "command")
	rejections = describe("command_rejections_total", "Calls that were refused before they ran.", "command")
	latency    = describe("command_duration_seconds", "How long clients' calls ran, while latency-tracking is on.", "command")
	syncs      = describe("fsync_duration_seconds", "How long syncs of the data files took.")
	keys       = describe("keys", "Keys in a database.", "db")
	lagBytes   = describe("replica_lag_bytes", "How far a replica's last acknowledgement is behind.", "index", "replica")
	lagSeconds = describe("replica_lag_seconds", "The time since a replica's last acknowledgement.", "index", "replica")
	memberUp   = describe("raft_member_up", "1 while this node is in touch with a member.", "id", "address", "role")
	memberLag  = describe("raft_member_lag_entries", "On the leader, the committed entries that a member lacks.", "id", "address")
)

type jobDescs struct{ runs, failures, time *prometheus.Desc }

func describeJob(kind string) jobDescs {
	return jobDescs{
		describe(kind+"_runs_total", "Runs of a "+kind+", failed ones included.", kind),
		describe(kind+"_failures_total", "Runs that ended in an error or passed a limit.", kind),
		describe(kind+"_seconds_total", "How long the runs took.", kind),
	}
}

var jobMetrics = map[string]jobDescs{"trigger": describeJob("trigger"), "timer": describeJob("timer")}

// collector takes a report at each scrape, so that commands pay nothing for metrics.
type collector struct{ source Source }

// Describe names nothing, as the set of metrics depends on the server's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	counter := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	gauge(build, 1, version.Moonbase)
	for _, field := range c.source.Report().Fields {
		switch v := field.Value.(type) {
		case *stats.Totals:
			counter(calls, v.Calls, v.Name)
			counter(failures, v.Failed, v.Name)
			counter(rejections, v.Rejected, v.Name)
			if v.Count > 0 {
				out <- histogram(latency, &v.Timings, v.Name)
			}
		case *stats.Job:
			descs := jobMetrics[v.Kind]
			counter(descs.runs, v.Runs.Load(), v.Name)
			counter(descs.failures, v.Failures.Load(), v.Name)
			out <- prometheus.MustNewConstMetric(descs.time, prometheus.CounterValue, v.Time().Seconds(), v.Name)
		case *stats.Timings:
			out <- histogram(syncs, v)
		case stats.Database:
			gauge(keys, v.Keys, strconv.Itoa(v.Index))
		case stats.Replica: // Two replicas may announce one address.
			index, address := strconv.Itoa(v.Index), strings.ToValidUTF8(net.JoinHostPort(v.Host, strconv.FormatInt(v.Port, 10)), "?")
			gauge(lagBytes, v.LagBytes, index, address)
			gauge(lagSeconds, v.LagSeconds, index, address)
		case stats.Member:
			gauge(memberUp, map[bool]int64{true: 1}[v.Online], v.ID, v.Address, v.Role)
			gauge(memberLag, v.Lag, v.ID, v.Address)
		default:
			i := slices.IndexFunc(infoMetrics, func(m infoMetric) bool { return m.field == field.Name })
			if n, isNumber := field.Number(); isNumber && i >= 0 {
				out <- prometheus.MustNewConstMetric(infoMetrics[i].desc, infoMetrics[i].kind, n)
			}
		}
	}
}

// histogram has bounds from about 4 µs to 4 s that the engine's buckets share.
func histogram(desc *prometheus.Desc, timings *stats.Timings, labels ...string) prometheus.Metric {
	buckets := map[float64]uint64{}
	for bound := 4096 * time.Nanosecond; bound < 5*time.Second; bound *= 4 {
		buckets[bound.Seconds()] = uint64(timings.Below(bound))
	}
	return prometheus.MustNewConstHistogram(desc, uint64(timings.Count), timings.Total.Seconds(), buckets, labels...)
}
