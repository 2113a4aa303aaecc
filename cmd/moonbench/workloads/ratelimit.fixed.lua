-- 1 key; args: limit window-ms. RATELIMIT.FIXED with a cost of 1.
local key, limit, window = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local remaining, reset = limit, 0
local counter = redis.call('GET', key)
if counter then
  local used = tonumber(counter)
  reset = redis.call('PTTL', key)
  if not used or used < 0 or used % 1 ~= 0 or reset < 0 then
    return redis.error_reply('WRONGTYPE the key does not hold a fixed-window limiter')
  elseif reset > 0 then
    remaining = used < limit and limit - used or 0
  end
end
if remaining < 1 then
  return {0, remaining, reset, reset}
elseif reset > 0 then
  redis.call('INCR', key)
  return {1, remaining - 1, 0, reset}
end
redis.call('SET', key, '1', 'PX', ARGV[2])
return {1, limit - 1, 0, window}
