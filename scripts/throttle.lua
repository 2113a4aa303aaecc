-- CL.THROTTLE, as in redis-cell: the generic cell rate algorithm.
-- The key holds the Unix time, in nanoseconds, at which all that has been allowed is
-- paid off, and it expires then. That is too many digits for a Lua number, so the
-- arithmetic is on the debt: the nanoseconds from now until that time.

local common = require("lib.common")

local SECOND = 1e9
local round_up = common.round_up

local function read_debt(key, now_seconds, now_nanos)
  local stored = redis.call("GET", key)
  if not stored then
    return 0
  elseif #stored < 19 or string.find(stored, "%D") or redis.call("PTTL", key) < 0 then
    common.wrong_type("a throttle")
  end
  local seconds, nanos = tonumber(string.sub(stored, 1, -10)), tonumber(string.sub(stored, -9))
  return math.max((seconds - now_seconds) * SECOND + (nanos - now_nanos), 0)
end

local function write_debt(key, now_seconds, now_nanos, debt)
  local nanos = math.fmod(now_nanos + debt, SECOND)
  local seconds = now_seconds + (now_nanos + debt - nanos) / SECOND
  redis.call("SET", key, string.format("%010.0f%09d", seconds, nanos), "PX", round_up(debt, 1e6))
end

redis.register_command{
  name = "cl.throttle",
  summary = "Allow count in so many seconds, with bursts of max-burst more",
  args = {
    common.key,
    {name = "max-burst", type = "integer", min = 0, max = common.LARGEST},
    common.positive("count"),
    common.positive("seconds"),
    {name = "quantity", type = "integer", min = 0, default = 1},
  },
  flags = {"keep-on-error"},
  callback = function(key, max_burst, count, seconds, quantity)
    local limit, interval = max_burst + 1, math.floor(seconds * SECOND / count)
    if interval == 0 then
      return redis.error_reply("ERR argument 'count' must be at most one for each nanosecond")
    end

    local now = redis.now_micros()
    local now_seconds, now_nanos = math.floor(now / 1e6), now % 1e6 * 1000
    local debt = read_debt(key, now_seconds, now_nanos)
    local remaining = limit - math.ceil(debt / interval)
    if quantity > remaining then
      local retry = quantity > limit and -1 or round_up(debt - (limit - quantity) * interval, SECOND)
      return {1, limit, math.max(remaining, 0), retry, round_up(debt, SECOND)}
    elseif quantity > 0 then
      debt = debt + quantity * interval
      write_debt(key, now_seconds, now_nanos, debt)
    end
    return {0, limit, remaining - quantity, -1, round_up(debt, SECOND)}
  end,
}
