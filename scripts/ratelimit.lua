-- Rate limiters. Each replies [allowed (1 or 0), remaining, retry-after, reset-after].
-- A refused call uses nothing up, and retry-after is -1 if the cost can never fit.

-- A fixed window is a counter of the amount used, which expires when the window ends.
-- Returns that amount and the milliseconds left: 0 and 0 if no window is open.
local function read_window(key)
  local stored = redis.call("GET", key)
  if not stored then
    return 0, 0
  end
  local used, left = tonumber(stored), redis.call("PTTL", key)
  if not used or used < 0 or used % 1 ~= 0 or left < 0 then
    error(redis.error_reply("WRONGTYPE the key does not hold a fixed-window limiter"))
  end
  return left > 0 and used or 0, left
end

redis.register_command{
  name = "ratelimit.fixed",
  summary = "Allow up to a limit in a window that opens at the first call",
  args = {
    {name = "key", type = "key"},
    {name = "limit", type = "integer", min = 1},
    {name = "window", type = "integer", min = 1},
    {name = "cost", type = "integer", token = "COST", default = 1, min = 0},
  },
  callback = function(key, limit, window, cost)
    local used, left = read_window(key)
    local remaining = used < limit and limit - used or 0
    if cost > remaining then
      return {0, remaining, cost > limit and -1 or left, left}
    end
    if cost > 0 and left > 0 then
      redis.call("INCRBY", key, cost)
    elseif cost > 0 then
      redis.call("SET", key, cost, "PX", window)
      left = window
    end
    return {1, remaining - cost, 0, left}
  end,
}
