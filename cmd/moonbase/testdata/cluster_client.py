"""Counts with redis-py on its default settings, until standard input closes.

Usage: cluster_client.py cluster|sentinel HOST:PORT...
Prints "ok" for each step, and "error ..." for each that fails. A wrong result ends it.
"""
import select
import sys
import time

import redis
from redis.cluster import ClusterNode

nodes = [(host, int(port)) for host, port in (address.split(":") for address in sys.argv[2:])]
if sys.argv[1] == "cluster":
    client = redis.RedisCluster(startup_nodes=[ClusterNode(*node) for node in nodes])
else:
    client = redis.Sentinel(nodes).master_for("mymaster")

count = 0
while not select.select([sys.stdin], [], [], 0)[0]:
    try:
        floor, count = count, client.incr("python")
        assert count > floor, "a write was lost"
        assert client.pipeline().set("copy", count).get("copy").execute() == [True, str(count).encode()]
        assert client.execute_command("LOCK.ACQUIRE", "python-lock", "me", 600000) > 0
        print("ok", flush=True)
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        print("error", repr(error), flush=True)
        time.sleep(0.01)
