"""Counts in many slots with redis-py on its default settings, until standard input closes.

Usage: reshard_client.py HOST:PORT
Prints "ok" for each step, and "error ..." for each that fails. A wrong result ends it.
"""
import itertools
import select
import sys

import redis

host, port = sys.argv[1].split(":")
client = redis.RedisCluster(host=host, port=int(port))
for step in itertools.count():
    if select.select([sys.stdin], [], [], 0)[0]:
        break
    key, count = f"python{step % 200}", step // 200 + 1
    try:
        assert client.incr(key) == count, "a write was lost or repeated"
        assert client.pipeline().set(key + "copy", count).get(key).execute() == [True, str(count).encode()]
        assert client.execute_command("LOCK.ACQUIRE", key + "lock", "me", 600000) > 0
        print("ok", flush=True)
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        print("error", repr(error), flush=True)
