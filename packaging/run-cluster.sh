#!/bin/sh
# Runs SHARDS shards of three members each, from PORT up, on loopback, until it is interrupted.
# Each keeps its data and log in data/cluster/PORT, so a later run goes on with the same cluster.
set -eu
: "${PORT:=6379}" "${SHARDS:=1}"

pids=
trap 'kill $pids 2>/dev/null; wait' EXIT
trap 'exit 0' INT TERM

addresses=
for port in $(seq "$PORT" $((PORT + 3 * SHARDS - 1))); do
	dir=$PWD/data/cluster/$port
	mkdir -p "$dir"
	bin/moonbase --cluster-enabled yes --bind 127.0.0.1 --port "$port" --dir "$dir" --modules-dir "$PWD/scripts" >>"$dir/log" 2>&1 &
	pids="$pids $!" addresses="$addresses 127.0.0.1:$port"
	echo "moonbase on 127.0.0.1:$port, process $!, log $dir/log"
done

# A port that is taken must not draw another server into the cluster.
sleep 1
for pid in $pids; do
	kill -0 "$pid" 2>/dev/null || {
		echo "Process $pid did not start: see its log." >&2
		exit 1
	}
done
# shellcheck disable=SC2086 # Each address is a word.
bin/moonbase cluster create $addresses
echo "Connect with: redis-cli -c -p $PORT"
echo "Kill the leader's process to see a failover. Ctrl-C stops everything."
wait
