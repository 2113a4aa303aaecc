-- 1 key. A job dies, is brought back and is removed. Only Moonbase has these commands.
local id = redis.call('QUEUE.PUSH', KEYS[1], 'job', 'ATTEMPTS', 1)
redis.call('QUEUE.POP', KEYS[1], 30000)
redis.call('QUEUE.NACK', KEYS[1], id, 1, 'REASON', 'bounced')
assert(redis.call('QUEUE.RETRY', KEYS[1], id) == 1)
return redis.call('QUEUE.ACK', KEYS[1], id)
