#!/bin/sh
# Runs three Moonbase servers from PORT up and three Sentinels from SENTINEL_PORT
# up, all on loopback, until it is interrupted. Each keeps its data, config file
# and log in data/replicated/PORT, so a later run goes on with the same roles.
set -eu
: "${PORT:=6379}" "${SENTINEL_PORT:=26379}"
command -v redis-sentinel >/dev/null || {
	echo "redis-sentinel is not on the PATH. On Debian and Ubuntu: apt install redis-sentinel" >&2
	exit 1
}

pids=
trap 'kill $pids 2>/dev/null; wait' EXIT
trap 'exit 0' INT TERM

# start PORT CONFIG PROGRAM [OPTION...]
start() {
	port=$1 config=$2 program=$3 dir=$PWD/data/replicated/$1
	shift 3
	mkdir -p "$dir"
	[ -f "$dir/conf" ] || printf 'bind 127.0.0.1\nport %s\ndir "%s"\n%s\n' "$port" "$dir" "$config" >"$dir/conf"
	"$program" "$dir/conf" "$@" >>"$dir/log" 2>&1 &
	pids="$pids $!"
	echo "$(basename "$program") on 127.0.0.1:$port, process $!, log $dir/log"
}

role=
for i in 0 1 2; do
	start $((PORT + i)) "replica-announce-ip 127.0.0.1
$role" bin/moonbase --modules-dir "$PWD/scripts"
	role="replicaof 127.0.0.1 $PORT"
done
for i in 0 1 2; do
	start $((SENTINEL_PORT + i)) "sentinel announce-ip 127.0.0.1
sentinel monitor moonbase 127.0.0.1 $PORT 2
sentinel down-after-milliseconds moonbase 3000
sentinel failover-timeout moonbase 10000" redis-sentinel
done

sleep 1
for pid in $pids; do
	kill -0 "$pid" 2>/dev/null || {
		echo "Process $pid did not start: see its log." >&2
		exit 1
	}
done
echo "Find the primary with: redis-cli -p $SENTINEL_PORT SENTINEL GET-MASTER-ADDR-BY-NAME moonbase"
echo "Kill its process to see a failover. Ctrl-C stops everything."
wait
