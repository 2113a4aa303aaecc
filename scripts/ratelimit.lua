-- Rate limiters. Each replies [allowed (1 or 0), remaining, retry-after, reset-after].
-- A refused call uses nothing up, and retry-after is -1 if the cost can never fit.

-- The key holds the amount used in this window, and expires when the window ends.
redis.register_command{
  name = "ratelimit.fixed",
  summary = "Allow up to a limit in a window that opens at the first call",
  args = {
    {name = "key", type = "key"},
    {name = "limit", type = "integer", min = 0},
    {name = "window", type = "integer", min = 1},
    {name = "cost", type = "integer", token = "COST", default = 1, min = 0},
  },
  callback = function(key, limit, window, cost)
    local used, reset = 0, redis.call("PTTL", key)
    local open = reset ~= -2
    if open then
      local stored = redis.call("GET", key)
      used = tonumber(stored)
      if reset == -1 or not used or used < 0 or used % 1 ~= 0 then
        return redis.error_reply("WRONGTYPE the key does not hold a fixed-window limiter")
      end
    else
      reset = 0
    end

    local remaining = math.max(limit - used, 0)
    if cost > remaining then
      return {0, remaining, cost > limit and -1 or math.max(reset, 1), reset}
    elseif cost == 0 then
      return {1, remaining, 0, reset}
    elseif open then
      redis.call("INCRBY", key, cost)
      return {1, remaining - cost, 0, reset}
    end
    redis.call("SET", key, cost, "PX", window)
    return {1, remaining - cost, 0, window}
  end,
}
