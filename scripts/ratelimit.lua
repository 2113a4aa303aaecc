-- Rate limiters. Each replies [allowed (1 or 0), remaining, retry-after, reset-after].
-- A refused call writes nothing, and retry-after is -1 if the cost can never fit.
-- An allowed call counts even if the command that made it then fails: hence keep-on-error.

local common = require("lib.common")

local cost_arg = {name = "cost", type = "integer", token = "COST", default = 1, min = 0}
local window_args = {common.key, common.limit("limit"), common.duration("window"), cost_arg}

-- A fixed window is a counter of the amount used, which expires when the window ends.
redis.register_command{
  name = "ratelimit.fixed",
  summary = "Allow up to a limit in a window that opens at the first call",
  args = window_args,
  flags = {"keep-on-error"},
  callback = function(key, limit, window, cost)
    local used, reset = 0, redis.call("PTTL", key)
    if reset ~= -2 then
      -- Counting first saves a read. A total past 2^53 comes back rounded, so take that one off again.
      local total = redis.pcall("INCRBY", key, cost)
      if reset == -1 or type(total) ~= "number" or total < cost or total > 2 ^ 54 then
        redis.discard_writes()
        common.wrong_type("a fixed-window limiter")
      end
      used = total < 2 ^ 53 and total - cost or redis.call("DECRBY", key, cost)
    end
    if reset <= 0 then -- No window is open.
      used, reset = 0, 0
    end

    local remaining = used < limit and limit - used or 0
    if cost > limit or limit == 0 then
      redis.discard_writes()
      return {0, remaining, -1, reset}
    elseif cost > remaining then
      redis.discard_writes()
      return {0, remaining, reset, reset}
    elseif cost == 0 then
      redis.discard_writes()
    elseif reset == 0 then
      redis.call("SET", key, cost, "PX", window)
      reset = window
    end
    return {1, remaining - cost, 0, reset}
  end,
}

-- A sliding window is a sorted set with an entry for each millisecond in which calls
-- were allowed. Its score is the time of the last of them, in microseconds. It holds
-- that time, and the running total of costs before and after, so the amount used
-- is one subtraction however many entries there are.
local ENTRY = common.record("a sliding-window limiter", "\0RS", ">ddd")
local WRAP = 2 ^ 53 -- Running totals wrap around here, and so stay exact for ever.

local function entry_at(key, rank)
  return ENTRY.unpack(redis.call("ZRANGE", key, rank, rank)[1])
end

-- Returns the time of the first entry that brings the total to `amount` past `base`.
local function time_of_reaching(key, base, amount, start)
  local low, high = redis.call("ZCOUNT", key, "-inf", start - 1), redis.call("ZCARD", key) - 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    local _, _, after = entry_at(key, middle)
    if (after - base) % WRAP >= amount then
      high = middle
    else
      low = middle + 1
    end
  end
  return (entry_at(key, low))
end

redis.register_command{
  name = "ratelimit.sliding",
  summary = "Allow up to a limit in any span of the window's length",
  args = window_args,
  flags = {"keep-on-error"},
  callback = function(key, limit, window, cost)
    local now = redis.now_micros()
    local last_time, last_before, total = entry_at(key, -1)
    now, total = math.max(now, last_time or 0), total or 0 -- The clock may have been set back.

    local start = now - window * 1000 + 1
    local used, reset, first_time, base, first_after = 0, 0
    if last_time and last_time >= start then
      first_time, base, first_after = ENTRY.unpack(redis.call("ZRANGE", key, start, "+inf", "BYSCORE", "LIMIT", 0, 1)[1])
      used, reset = (total - base) % WRAP, window - math.floor((now - last_time) / 1000)
    end

    local remaining = math.max(limit - used, 0)
    if cost > limit or limit == 0 then
      return {0, remaining, -1, reset}
    elseif cost > remaining then
      local excess = used - limit + cost
      local time = (first_after - base) % WRAP >= excess and first_time or time_of_reaching(key, base, excess, start)
      return {0, remaining, window - math.floor((now - time) / 1000), reset}
    elseif cost == 0 then
      return {1, remaining, 0, reset}
    end

    local before = total
    if last_time and math.floor(last_time / 1000) == math.floor(now / 1000) then
      before = last_before -- Take the place of this millisecond's entry.
      redis.call("ZREMRANGEBYRANK", key, -1, -1)
    elseif last_time then
      redis.call("ZREMRANGEBYSCORE", key, "-inf", start - 1)
    end
    redis.call("ZADD", key, now, ENTRY.pack(now, before, (total - WRAP + cost) % WRAP))
    redis.call("PEXPIRE", key, window)
    return {1, remaining - cost, 0, window}
  end,
}

-- A bucket is a string that expires when the bucket is full again. It holds the
-- whole tokens that are missing, the progress towards the next one, and the time in
-- microseconds. Progress grows by `count` each microsecond, and a token takes one
-- period of it, so no fraction is ever rounded away.
local BUCKET = "\0RB"

redis.register_command{
  name = "ratelimit.bucket",
  summary = "Allow bursts up to a capacity, which refills by count in each period",
  args = {common.key, common.limit("capacity"), common.limit("count"), common.duration("period"), cost_arg},
  flags = {"keep-on-error"},
  callback = function(key, capacity, count, period, cost)
    local now, per_token, per_ms = redis.now_micros(), period * 1000, count * 1000
    local missing, progress = 0, 0 -- As when the bucket is full.
    local stored = redis.call("GET", key)
    if stored then
      local tag, time
      if #stored == 27 then
        tag, missing, progress, time = struct.unpack(">c3ddd", stored)
      end
      if tag ~= BUCKET then
        common.wrong_type("a token bucket")
      end
      -- The last call may have had a larger capacity, a longer period or a later clock.
      missing = missing < capacity and missing or capacity
      progress = (progress < per_token and progress or 0) + (now > time and now - time or 0) * count
      if progress >= missing * per_token then
        missing, progress = 0, 0
      elseif progress >= per_token then
        missing, progress = missing - math.floor(progress / per_token), progress % per_token
      end
    end

    if capacity == 0 or count == 0 then
      return {0, 0, -1, 0}
    end

    local allowed, retry = 1, 0
    if cost > capacity - missing then
      allowed, retry = 0, cost > capacity and -1 or common.round_up((cost - (capacity - missing)) * per_token - progress, per_ms)
    else
      missing = missing + cost
    end
    local reset = common.round_up(missing * per_token - progress, per_ms)
    if allowed == 1 and cost > 0 then
      redis.call("SET", key, struct.pack(">c3ddd", BUCKET, missing, progress, now), "PX", reset)
    end
    return {allowed, capacity - missing, retry, reset}
  end,
}
