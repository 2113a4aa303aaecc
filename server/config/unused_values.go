package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
)

// allowedValues says what Redis or Valkey accepts for a setting that is not applied
// here, as "name=least..most" or "name=a|b". A bound that is left out is none, and
// "size:" allows a unit. Any other setting takes the kind of its default: yes or no,
// an integer from 0 up, or text.
const allowedValues = `
active-defrag-cycle-max=1..99 active-defrag-cycle-min=1..99 active-defrag-cycle-us=0..100000
active-defrag-ignore-bytes=size:1.. active-defrag-max-scan-fields=1.. active-defrag-threshold-lower=0..1000
active-defrag-threshold-upper=0..1000 active-expire-effort=1..10 array-slice-size=256..65536 array-sparse-kmax=0..256
array-sparse-kmin=0..256 cluster-announce-bus-port=0..65535 cluster-announce-client-port=0..65535
cluster-announce-client-tls-port=0..65535 cluster-announce-tls-port=0..65535
cluster-compatibility-sample-ratio=0..100 cluster-config-save-behavior=sync|best-effort cluster-databases=1..
cluster-link-sendbuf-limit=size:0.. cluster-manual-failover-timeout=1.. cluster-port=0..65535
cluster-preferred-endpoint-type=ip|hostname|unknown-endpoint cluster-slot-migration-handoff-max-lag-bytes=size:0..
commandlog-reply-larger-than=size:-1.. commandlog-request-larger-than=size:-1.. enable-module-command=no|yes|local
enable-protected-configs=no|yes|local hash-max-listpack-value=size:0.. io-threads=1..256 key-load-delay=..
list-max-listpack-size=.. loading-process-events-interval-bytes=size:1024.. log-format=legacy|logfmt|json
log-timestamp-format=legacy|iso8601|milliseconds lookahead=1.. max-new-connections-per-cycle=1..1000
max-new-tls-connections-per-cycle=1..1000 maxmemory-eviction-tenacity=0..100 oom-score-adj=no|yes|relative|absolute
prefetch-batch-max-size=0..128 propagation-error-behavior=ignore|panic|panic-on-replicas
rdb-version-check=strict|relaxed rdma-completion-vector=-1.. rdma-rx-size=size:0..
repl-diskless-load=disabled|on-empty-db|swapdb|flushdb|flush-before-load replica-full-sync-buffer-limit=size:0..
sanitize-dump-payload=no|yes|clients slot-migration-max-failover-repl-bytes=size:-1.. stream-idmp-duration=1..86400
stream-idmp-maxsize=1..10000 zset-max-listpack-value=size:0..`

// declareUnused declares a setting that nothing reads, so that it refuses what Redis refuses.
func declareUnused(row Row) {
	_, allowed, _ := strings.Cut(allowedValuesOf(row.Name), "=")
	_, notNumber := strconv.Atoi(row.Default)
	switch {
	case row.Name == "oom-score-adj-values":
		row.Words = true
		declare(row, parseOOMScores, joinWords)
	case strings.HasPrefix(row.Name, "cluster-announce-client-ipv"):
		declare(row, parseOptionalIP, func(s string) string { return s })
	case strings.Contains(allowed, "|"):
		choice(row, strings.Split(allowed, "|")...)
	case strings.HasPrefix(allowed, "size:"):
		least, most := parseRange(allowed[len("size:"):])
		bounded(row, least, most, parseSignedSize)
	case allowed != "":
		least, most := parseRange(allowed)
		integer(row, least, most)
	case notNumber == nil:
		integer(row, 0, math.MaxInt64)
	case row.Default == "yes" || row.Default == "no":
		boolean(row)
	default:
		row.Words, row.Fixed = true, strings.HasSuffix(row.Name, "file")
		text(row)
	}
}

func allowedValuesOf(name string) string {
	for entry := range strings.FieldsSeq(allowedValues) {
		if strings.HasPrefix(entry, name+"=") {
			return entry
		}
	}
	return ""
}

func parseRange(text string) (least, most int64) {
	least, most = math.MinInt64, math.MaxInt64
	from, to, _ := strings.Cut(text, "..")
	_, _ = fmt.Sscan(from, &least) // An empty bound leaves the widest.
	_, _ = fmt.Sscan(to, &most)
	return least, most
}

func parseSignedSize(s string) (int64, error) {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n, nil
	}
	return parseSize(s)
}

func parseOptionalIP(s string) (string, error) {
	if _, err := netip.ParseAddr(s); err != nil && s != "" {
		return "", errors.New("argument must be an IP address")
	}
	return s, nil
}

func parseOOMScores(s string) ([]string, error) {
	scores := strings.Fields(s)
	if len(scores) != 3 {
		return nil, errors.New("wrong number of arguments")
	}
	for _, score := range scores {
		if n, err := strconv.Atoi(score); err != nil || n < -2000 || n > 2000 {
			return nil, errors.New("Invalid oom-score-adj-values, elements must be between -2000 and 2000.")
		}
	}
	return scores, nil
}
