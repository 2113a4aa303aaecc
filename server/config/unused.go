package config

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// The settings of Redis and Valkey that Moonbase does not have, as
// "name/alias=default", with "+" for a space. A declared row wins over these.
const (
	// meaningless settings tune machinery that is not here. They keep any valid
	// value, so that config files and tools work.
	meaningless = `
active-defrag-cycle-max=25 active-defrag-cycle-min=1 active-defrag-cycle-us=500 active-defrag-ignore-bytes=100mb
active-defrag-max-scan-fields=1000 active-defrag-threshold-lower=10 active-defrag-threshold-upper=100
active-expire-effort=1 activedefrag=no activerehashing=yes always-show-logo=no aof-load-corrupt-tail-max-size=0
aof-rewrite-cpulist/aof_rewrite_cpulist= aof-rewrite-incremental-fsync=yes aof-use-rdb-preamble=yes
array-slice-size=4096 array-sparse-kmax=10 array-sparse-kmin=5 availability-zone= bgsave-cpulist/bgsave_cpulist=
bio-cpulist/bio_cpulist= cluster-allow-pubsubshard-when-down=yes cluster-allow-reads-when-down=no
cluster-allow-replica-migration=yes cluster-announce-bus-port=0 cluster-announce-client-ipv4=
cluster-announce-client-ipv6= cluster-announce-client-port=0 cluster-announce-client-tls-port=0
cluster-announce-hostname= cluster-announce-human-nodename=
cluster-announce-tls-port=0 cluster-blacklist-ttl=60 cluster-compatibility-sample-ratio=0 cluster-config-file=nodes.conf
cluster-config-save-behavior=sync cluster-databases=1 cluster-link-sendbuf-limit=0 cluster-manual-failover-timeout=5000
cluster-migration-barrier=1 cluster-port=0 cluster-preferred-endpoint-type=ip
cluster-replica-no-failover/cluster-slave-no-failover=no
cluster-replica-validity-factor/cluster-slave-validity-factor=10 cluster-require-full-coverage=yes
cluster-slot-migration-handoff-max-lag-bytes=1mb cluster-slot-migration-log-max-len=1000
cluster-slot-migration-write-pause-timeout=10000 cluster-slot-stats-enabled=no commandlog-large-reply-max-len=128
commandlog-large-request-max-len=128 commandlog-reply-larger-than=1mb commandlog-request-larger-than=1mb
crash-log-enabled=yes crash-memcheck-enabled=yes disable-thp=yes dual-channel-replication-enabled=no dynamic-hz=yes
enable-module-command=no enable-protected-configs=no events-per-io-thread=2
extended-redis-compatibility=no hash-max-listpack-entries/hash-max-ziplist-entries=512
hash-max-listpack-value/hash-max-ziplist-value=64 hash-seed= hide-user-data-from-log=no hz=10 ignore-warnings=
io-threads-do-reads=no io-threads=1 jemalloc-bg-thread=yes key-memory-histograms=no lazyfree-lazy-eviction=no
lazyfree-lazy-expire=no lazyfree-lazy-server-del=no lazyfree-lazy-user-del=no lazyfree-lazy-user-flush=no
list-compress-depth=0 list-max-listpack-size/list-max-ziplist-size=-2 list-max-ziplist-entries=512
list-max-ziplist-value=64 loading-process-events-interval-bytes=2mb locale-collate= log-format=legacy
log-timestamp-format=legacy lookahead=16 lua-replicate-commands=yes max-new-connections-per-cycle=10
max-new-tls-connections-per-cycle=1 maxmemory-eviction-tenacity=10 mptcp=no no-appendfsync-on-rewrite=no
oom-score-adj-values=0+200+800 oom-score-adj=no prefetch-batch-max-size=16
proc-title-template={title}+{listen-addr}+{server-mode} propagation-error-behavior=ignore rdb-del-sync-files=no
rdb-save-incremental-fsync=yes rdb-version-check=strict rdbchecksum=yes rdma-bind= rdma-completion-vector=-1
rdma-rx-size=1mb repl-disable-tcp-nodelay=no repl-diskless-load=disabled repl-diskless-sync-delay=5
repl-diskless-sync-max-replicas=0 repl-diskless-sync=yes repl-mptcp=no replica-full-sync-buffer-limit=0
replica-ignore-disk-write-errors=no replica-lazy-flush/slave-lazy-flush=no sanitize-dump-payload=no
server-cpulist/server_cpulist= set-max-intset-entries=512 set-max-listpack-entries=128 set-max-listpack-value=64
set-proc-title=yes shutdown-timeout=10 slot-migration-max-failover-repl-bytes=0 stream-idmp-duration=100
stream-idmp-maxsize=100 tcp-backlog=511 tls-dh-params-file=
tls-prefer-server-ciphers=no tls-session-cache-size=20480 tls-session-cache-timeout=300
vset-force-single-threaded-execution=no zset-max-listpack-entries/zset-max-ziplist-entries=128
zset-max-listpack-value/zset-max-ziplist-value=64
aof-disable-auto-gc=no cluster-ping-interval=0 debug-context= enable-debug-assert=no key-load-delay=0
use-exit-on-panic=no watchdog-period=0`

	// notApplied settings ask for something that the server can work without. Any
	// value but the default gets a warning.
	notApplied = `
aof-timestamp-enabled=no bind-source-addr= gopher-enabled=no socket-mark-id=0 tls-auto-reload-interval=0 tls-ciphers=
tls-ciphersuites=`

	// unsupported settings ask for something that would be missed, so they take
	// their default alone.
	unsupported = `
client-default-resp=2 import-mode=no loadmodule= rdma-port=0 sentinel= tls-auth-clients-user=off
tls-client-key-file-pass= tls-key-file-pass=`
)

// valkeyNames are Valkey's names for settings that Redis calls otherwise.
var valkeyNames = map[string]string{
	"commandlog-execution-slower-than": "slowlog-log-slower-than", "commandlog-slow-execution-max-len": "slowlog-max-len",
}

// Support says what Moonbase does with a setting.
type Support int

// The kinds of Support.
const (
	Honoured Support = iota
	Meaningless
	NotApplied
	Unsupported
)

// Variables are set before init runs, so every declared row is known here.
func init() {
	eachUndeclared(meaningless, func(row Row) {
		row.Support = Meaningless
		declareUnused(row)
	})
	eachUndeclared(notApplied, func(row Row) {
		row.Support = NotApplied
		declareUnused(row)
	})
	eachUndeclared(unsupported, func(row Row) {
		row.Support, row.Words, row.Secret = Unsupported, true, strings.HasSuffix(row.Name, "-pass")
		declare(row, func(s string) (string, error) {
			switch {
			case strings.EqualFold(s, row.Default):
				return row.Default, nil
			case row.Default == "":
				return "", errors.New("Moonbase does not support this setting")
			}
			return "", fmt.Errorf("Moonbase supports only '%s'", row.Default)
		}, func(s string) string { return s })
	})
	for name, ours := range valkeyNames {
		if row := byName[ours]; row != nil {
			byName[name], row.valkeyName = row, name
		}
	}
}

func eachUndeclared(list string, add func(Row)) {
	for entry := range strings.FieldsSeq(list) {
		names, value, _ := strings.Cut(entry, "=")
		name, alias, _ := strings.Cut(names, "/")
		if byName[name] == nil {
			add(Row{Name: name, Alias: alias, Default: strings.ReplaceAll(value, "+", " ")})
		}
	}
}

// Ignored names the settings that were given and have no meaning here.
func (c *Config) Ignored() (names []string) {
	for _, row := range Rows() {
		if row.Support == Meaningless && c.Explicit(row) {
			names = append(names, row.Name)
		}
	}
	return names
}

// Warn logs each of these settings whose value is not followed in full.
func (c *Config) Warn(log *slog.Logger, rows ...*Row) {
	for _, row := range rows {
		switch value := c.Text(row); {
		case row.Support == NotApplied && value != row.Default:
			log.Warn("this setting is not applied", "setting", row.Name, "value", value)
		case row == TLSProtocols.Row && len(offeredVersions(TLSProtocols.In(c))) < len(TLSProtocols.In(c)):
			log.Warn("TLS versions before 1.2 are not offered", "setting", row.Name, "value", value)
		}
	}
}

// Description is Doc, or what takes its place.
func (row *Row) Description() string {
	switch {
	case row.Support == Meaningless:
		return "Accepted for compatibility with Redis, and has no meaning here."
	case row.Support == NotApplied:
		return "Not applied: any value but the default gets a warning."
	case row.Support == Unsupported:
		return "Not supported: any value but the default is refused."
	case row.choices != nil:
		return row.Doc + " One of `" + strings.Join(row.choices, "`, `") + "`."
	}
	return row.Doc
}
