-- 1 key; args: owner ttl-ms. LOCK.ACQUIRE, with the clock for a fencing token.
local clock = redis.call('TIME')
local token = clock[1] * 1000000 + clock[2]
local stored = redis.call('SET', KEYS[1], string.format('lock:%d:', token) .. ARGV[1], 'NX', 'PX', ARGV[2], 'GET')
if not stored then
  return token
end
local held_token, owner = string.match(stored, '^lock:(%d+):(.*)')
if not owner then
  return redis.error_reply('WRONGTYPE the key does not hold a lock')
elseif owner == ARGV[1] then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
  return tonumber(held_token)
end
