-- 1 key; args: a number. Every call also writes keys that it has not declared, and that others want.
local count = redis.call('INCR', 'shard:' .. ARGV[1] % 10)
redis.call('SET', KEYS[1], count)
return redis.call('INCR', 'total')
