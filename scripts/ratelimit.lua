-- Rate limiters. Each replies [allowed (1 or 0), remaining, retry-after, reset-after].
-- A refused call writes nothing, and retry-after is -1 if the cost can never fit.

-- A fixed window is a counter of the amount used, which expires when the window ends.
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
    local remaining, reset = limit, 0 -- As when no window is open.
    local counter = redis.call("GET", key)
    if counter then
      local used = tonumber(counter)
      reset = redis.call("PTTL", key)
      if not used or used < 0 or used % 1 ~= 0 or reset < 0 then
        return redis.error_reply("WRONGTYPE the key does not hold a fixed-window limiter")
      elseif reset > 0 then
        remaining = used < limit and limit - used or 0
      end
    end

    if cost > remaining then
      return {0, remaining, cost > limit and -1 or reset, reset}
    elseif cost == 0 then
      return {1, remaining, 0, reset}
    elseif reset > 0 then
      redis.call("INCRBY", key, cost)
      return {1, remaining - cost, 0, reset}
    end
    redis.call("SET", key, cost, "PX", window)
    return {1, limit - cost, 0, window}
  end,
}
