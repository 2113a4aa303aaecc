-- 1 key; args: owner. LOCK.RELEASE.
local stored = redis.call('GET', KEYS[1])
if not stored then
  return 0
end
local owner = string.match(stored, '^lock:%d+:(.*)')
if not owner then
  return redis.error_reply('WRONGTYPE the key does not hold a lock')
end
return owner == ARGV[1] and redis.call('DEL', KEYS[1]) or 0
