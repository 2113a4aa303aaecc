package admin

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"moonbase/modules"
	"moonbase/server/acl"
	"moonbase/server/config"
	"moonbase/server/engine"
	"moonbase/server/process"
	"moonbase/server/pubsub"
	"moonbase/server/stats"
	"moonbase/server/storage"
	"moonbase/server/version"
)

func (a *Admin) serverInfo(r *stats.Report) {
	e := a.engine
	now := e.Clock.Now()
	uptime := now.Sub(e.Started)
	executable, _ := os.Executable() // It is empty where the system does not say.
	r.Add("redis_version", version.Redis)
	r.Add("moonbase_version", version.Moonbase)
	r.Add("redis_mode", a.mode())
	r.Add("os", runtime.GOOS+" "+runtime.GOARCH)
	r.Add("arch_bits", strconv.IntSize)
	r.Add("go_version", runtime.Version())
	r.Add("process_id", os.Getpid())
	r.Add("run_id", a.runID)
	r.Add("tcp_port", storage.TCPPort(e.Config))
	r.Add("server_time_usec", now.UnixMicro())
	r.Add("uptime_in_seconds", int64(uptime/time.Second))
	r.Add("uptime_in_days", int64(uptime/(24*time.Hour)))
	r.Add("executable", executable)
	r.Add("config_file", e.Config.File())
}

func (a *Admin) clientsInfo(r *stats.Report) {
	e := a.engine
	input, output := a.samples.recentLargest(a.clientBuffers())
	awaited, onRemoval := e.AwaitedKeys()
	r.Add("connected_clients", len(e.Sessions()))
	r.Add("maxclients", config.MaxClients.In(e.Config))
	r.Add("client_recent_max_input_buffer", input)
	r.Add("client_recent_max_output_buffer", output)
	r.Add("blocked_clients", e.Stats.BlockedClients.Load())
	r.Add("tracking_clients", e.Tracking.Clients())
	r.Add("pubsub_clients", len(sessionsPassing(e, (*engine.Session).Subscribed)))
	r.Add("total_blocking_keys", awaited)
	r.Add("total_blocking_keys_on_nokey", onRemoval)
}

func (a *Admin) memoryInfo(r *stats.Report) {
	e := a.engine
	used, peak, heap := e.Memory.Used(), e.Memory.Peak(), process.ReadHeap()
	resident, overhead := process.Resident(), e.Keyspace.Overhead()
	r.AddBytes("used_memory", used)
	r.AddBytes("used_memory_rss", resident)
	r.AddBytes("used_memory_peak", peak)
	r.Add("used_memory_peak_perc", fmt.Sprintf("%.2f%%", 100*ratio(used, peak)))
	r.Add("used_memory_overhead", overhead)
	r.Add("used_memory_startup", overhead)
	r.Add("used_memory_dataset", used-overhead)
	r.Add("allocator_allocated", heap.Objects)
	r.Add("allocator_active", heap.Active)
	r.Add("allocator_resident", heap.Mapped)
	r.AddBytes("total_system_memory", process.SystemMemory())
	r.AddBytes("maxmemory", config.MaxMemory.In(e.Config))
	r.Add("maxmemory_policy", config.MaxMemoryPolicy.In(e.Config))
	r.Add("mem_fragmentation_ratio", ratio(resident, used))
	r.Add("mem_fragmentation_bytes", resident-used)
	r.Add("mem_allocator", runtime.Version())
	r.Add("gc_cycles", heap.Cycles)
	r.Add("lazyfree_pending_objects", 0) // Nothing is queued to be freed: the collector finds it.
	buffers := a.clientBuffers()
	r.Add("mem_clients_slaves", buffers.replicas)
	r.Add("mem_clients_normal", buffers.normal)
	a.scriptMemoryInfo(r)
}

func (a *Admin) scriptMemoryInfo(r *stats.Report) {
	lua := a.engine.Lua
	cache := lua.Scripts.Stats()
	libraries, functions := lua.Functions.Count()
	var libraryBytes int64
	for _, library := range lua.Functions.List() {
		libraryBytes += int64(len(library.Code))
	}
	r.AddBytes("used_memory_lua", lua.LargeRunBytes())
	r.Add("used_memory_scripts_eval", cache.Bytes)
	r.Add("number_of_cached_scripts", cache.Scripts)
	r.Add("number_of_functions", functions)
	r.Add("number_of_libraries", libraries)
	r.Add("used_memory_functions", libraryBytes)
	r.AddBytes("used_memory_scripts", cache.Bytes+libraryBytes)
}

func (a *Admin) persistenceInfo(r *stats.Report) {
	e := a.engine
	r.Add("loading", e.Loading())
	r.Add("async_loading", false)
	if e.Loading() {
		r.Add("loading_start_time", e.Started.Unix())
		if size, read, percent, reading := a.storage.Progress(); reading {
			r.Add("loading_total_bytes", size)
			r.Add("loading_loaded_bytes", read)
			r.Add("loading_loaded_perc", percent)
		}
		return
	}
	status, writeError := a.storage.FileStatus()
	outcome := map[bool]string{true: "ok", false: "err"}
	logging := config.AppendOnly.In(e.Config)

	r.Add("rdb_changes_since_last_save", status.Changes)
	r.Add("rdb_bgsave_in_progress", status.Saves.Running)
	r.Add("rdb_last_save_time", status.LastSave.Unix())
	r.Add("rdb_last_bgsave_status", outcome[status.Saves.Failures == 0])
	r.Add("rdb_last_bgsave_time_sec", int64(status.Saves.Took/time.Second))
	r.Add("rdb_current_bgsave_time_sec", int64(status.Saves.Elapsed/time.Second))
	r.Add("rdb_saves", status.Saves.Count)
	r.Add("rdb_saves_consecutive_failures", status.Saves.Failures)
	r.Add("rdb_last_load_keys_loaded", status.KeysLoaded)
	r.Add("aof_enabled", logging)
	r.Add("aof_rewrite_in_progress", status.Rewrites.Running)
	r.Add("aof_rewrite_scheduled", status.Rewrites.Scheduled)
	r.Add("aof_last_rewrite_time_sec", int64(status.Rewrites.Took/time.Second))
	r.Add("aof_current_rewrite_time_sec", int64(status.Rewrites.Elapsed/time.Second))
	r.Add("aof_last_bgrewrite_status", outcome[status.Rewrites.Failures == 0])
	r.Add("aof_rewrites", status.Rewrites.Count)
	r.Add("aof_rewrites_consecutive_failures", status.Rewrites.Failures)
	r.Add("aof_last_write_status", outcome[writeError == nil])
	if logging {
		r.Add("aof_current_size", status.LogSize)
		r.Add("aof_base_size", status.BaseSize)
	}
}

func (a *Admin) statsInfo(r *stats.Report) {
	e, samples := a.engine, &a.samples
	in, out := e.Stats.TotalNetBytes()
	received, sent := a.storage.Replication.Traffic()
	r.Add("total_connections_received", e.Stats.Connections.Load())
	r.Add("total_commands_processed", a.totalCalls())
	r.Add("instantaneous_ops_per_sec", samples.calls.PerSecond())
	r.Add("total_net_input_bytes", in)
	r.Add("total_net_output_bytes", out)
	r.Add("total_net_repl_input_bytes", received)
	r.Add("total_net_repl_output_bytes", sent)
	r.Add("instantaneous_input_kbps", kilobytesPerSecond(&samples.input))
	r.Add("instantaneous_output_kbps", kilobytesPerSecond(&samples.output))
	r.Add("instantaneous_input_repl_kbps", kilobytesPerSecond(&samples.replicationInput))
	r.Add("instantaneous_output_repl_kbps", kilobytesPerSecond(&samples.replicationOutput))
	r.Add("rejected_connections", e.Stats.RejectedConnections.Load())
	r.Add("client_output_buffer_limit_disconnections", e.Stats.OutputOverflows.Load())
	r.Add("evicted_clients", 0) // maxmemory-clients has no meaning here. Each client has its own limits instead.

	syncs := a.storage.Replication.Status().Stats
	r.Add("sync_full", syncs.FullSyncs)
	r.Add("sync_partial_ok", syncs.PartialSyncs)
	r.Add("sync_partial_err", syncs.RefusedPartialSyncs)

	keys := e.Keyspace.Stats()
	r.Add("expired_keys", keys.Expired)
	r.Add("expired_subkeys", keys.ExpiredFields)
	r.Add("evicted_keys", e.Stats.EvictedKeys.Load())
	r.Add("keyspace_hits", keys.Hits)
	r.Add("keyspace_misses", keys.Misses)

	r.Add("pubsub_channels", e.Hub.Count(pubsub.Channel))
	r.Add("pubsub_patterns", e.Hub.Count(pubsub.Pattern))
	r.Add("pubsubshard_channels", e.Hub.Count(pubsub.Shard))
	tracked, items, prefixes := e.Tracking.Size()
	r.Add("tracking_total_keys", tracked)
	r.Add("tracking_total_items", items)
	r.Add("tracking_total_prefixes", prefixes)

	r.Add("evicted_scripts", e.Lua.Scripts.Stats().Evicted-a.evictedScripts.Load())
	r.Add("script_restarts", e.Stats.ScriptRestarts.Load())
	r.Add("scripts_waiting", e.ScriptsWaiting())
	r.Add("module_reloads", e.Stats.ModuleReloads.Load())
	r.Add("modules_failing", len(slices.DeleteFunc(e.Modules.List(), func(m modules.Info) bool { return m.Error == "" })))

	errorReplies, _ := e.Stats.Errors.Read()
	r.Add("total_error_replies", errorReplies)
	r.Add("acl_access_denied_auth", e.ACLLog.Count(acl.DeniedAuth))
	r.Add("acl_access_denied_cmd", e.ACLLog.Count(acl.DeniedCommand))
	r.Add("acl_access_denied_key", e.ACLLog.Count(acl.DeniedKey))
	r.Add("acl_access_denied_channel", e.ACLLog.Count(acl.DeniedChannel))
	r.Add("acl_access_denied_db", e.ACLLog.Count(acl.DeniedDatabase))
}

func (*Admin) cpuInfo(r *stats.Report) {
	user, system := process.CPU()
	r.Add("used_cpu_sys", fmt.Sprintf("%.6f", system.Seconds()))
	r.Add("used_cpu_user", fmt.Sprintf("%.6f", user.Seconds()))
	r.Add("used_cpu_sys_children", "0.000000") // Moonbase never forks.
	r.Add("used_cpu_user_children", "0.000000")
}

func (a *Admin) modulesInfo(r *stats.Report) {
	r.Add("modules_digest", a.engine.Modules.Digest())
	jobs, _ := a.engine.Jobs()
	for _, job := range jobs {
		r.Add(job.Stats.Kind+"_"+stats.FieldName(job.Stats.Name), job.Stats)
	}
}

// calledCommands yields the totals of every command that has been called.
func (a *Admin) calledCommands(yield func(*stats.Totals) bool) {
	for cmd := range a.engine.Table().All() {
		totals := &stats.Totals{Name: cmd.Name}
		if a.engine.Stats.AddTotals(totals, cmd.Stats); totals.Calls+totals.Rejected+totals.Failed > 0 && !yield(totals) {
			return
		}
	}
}

func (a *Admin) commandsInfo(r *stats.Report) {
	for totals := range a.calledCommands {
		r.Add("cmdstat_"+stats.FieldName(totals.Name), totals)
	}
}

func (a *Admin) errorsInfo(r *stats.Report) {
	_, byCode := a.engine.Stats.Errors.Read()
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		r.Add("errorstat_"+stats.FieldName(code), fmt.Sprint("count=", byCode[code]))
	}
}

func (a *Admin) latencyInfo(r *stats.Report) {
	percentiles := config.LatencyPercentiles.In(a.engine.Config)
	if !config.LatencyTracking.In(a.engine.Config) || len(percentiles) == 0 {
		return
	}
	for totals := range a.calledCommands {
		if totals.Count == 0 {
			continue
		}
		parts := make([]string, len(percentiles))
		for i, p := range percentiles {
			parts[i] = fmt.Sprintf("p%g=%.3f", p, stats.Microseconds(totals.Percentile(p)))
		}
		r.Add("latency_percentiles_usec_"+stats.FieldName(totals.Name), strings.Join(parts, ","))
	}
}

func (a *Admin) keyspaceInfo(r *stats.Report) {
	ks := a.engine.Keyspace
	for db := range ks.Databases() {
		if keys, volatile := ks.Size(db); keys > 0 {
			r.Add(fmt.Sprint("db", db), stats.Database{Index: db, Keys: keys, Expires: volatile, AverageTTL: ks.AverageTTL(db)})
		}
	}
}
