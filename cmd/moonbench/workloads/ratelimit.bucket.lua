-- 1 key; args: capacity count period-ms. RATELIMIT.BUCKET with a cost of 1.
local key, capacity, count, per_token = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3] * 1000
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local missing, progress = 0, 0
local stored = redis.call('GET', key)
if stored then
  if #stored ~= 27 or string.sub(stored, 1, 3) ~= '\0RB' then
    return redis.error_reply('WRONGTYPE the key does not hold a token bucket')
  end
  local time
  missing, progress, time = struct.unpack('>ddd', stored, 4)
  progress = math.min(progress, per_token - 1) + math.max(now - time, 0) * count
  missing = math.min(missing, capacity) - math.floor(progress / per_token)
  progress = progress % per_token
  if missing <= 0 then
    missing, progress = 0, 0
  end
end
if missing == capacity then
  return {0, 0, math.ceil((per_token - progress) / (count * 1000)), math.ceil((missing * per_token - progress) / (count * 1000))}
end
local reset = math.ceil(((missing + 1) * per_token - progress) / (count * 1000))
redis.call('SET', key, '\0RB' .. struct.pack('>ddd', missing + 1, progress, now), 'PX', reset)
return {1, capacity - missing - 1, 0, reset}
