local call = redis.call

test("a fixed window opens at the first call that uses something", function(t)
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "COST", 0), {1, 3, 0, 0})
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "COST", 4), {0, 3, -1, 0})
  t.equal(call("EXISTS", "k"), 0)
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000), {1, 2, 0, 1000})
  t.advance(400)
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "cost", 3), {0, 2, 600, 600})
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "cost", 2), {1, 0, 0, 600})
  t.equal(call("RATELIMIT.FIXED", "k", 2, 1000), {0, 0, 600, 600}, "a lowered limit")
  t.advance(600)
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000), {1, 2, 0, 1000})
end)

test("a refused call, or one that only looks, is no write", function(t)
  call("RATELIMIT.FIXED", "k", 3, 1000)
  call("WATCH", "k")
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "COST", 3), {0, 2, 1000, 1000})
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "COST", 2 ^ 53), {0, 2, -1, 1000})
  t.equal(call("RATELIMIT.FIXED", "k", 3, 1000, "COST", 0), {1, 2, 0, 1000})
  call("MULTI")
  call("INCR", "k")
  call("RATELIMIT.FIXED", "k", 2, 1000)
  call("GET", "k")
  t.equal(call("EXEC"), {2, {0, 0, 1000, 1000}, "2"})
end)

test("a sliding window agrees with a plain list of calls", function(t)
  local LIMIT, WINDOW, log, now = 20, 100, {}, 0
  local function used_at(time)
    local used = 0
    for _, entry in ipairs(log) do
      used = used + (time < entry[1] + WINDOW and entry[2] or 0)
    end
    return used
  end

  math.randomseed(1)
  for _ = 1, 400 do
    local step = math.random(0, 1) * math.random(math.random(50) == 1 and 150 or 15)
    now = now + step
    t.advance(step)
    local cost = math.random(4) == 1 and math.random(0, LIMIT + 1) or 1
    local remaining, retry = LIMIT - used_at(now), 0
    while cost <= LIMIT and used_at(now + retry) + cost > LIMIT do
      retry = retry + 1
    end
    local allowed = cost <= remaining
    if allowed and cost > 0 then
      log[#log + 1], remaining = {now, cost}, remaining - cost
    end
    while #log > LIMIT do
      table.remove(log, 1)
    end
    local reset = #log > 0 and math.max(log[#log][1] + WINDOW - now, 0) or 0
    t.equal(call("RATELIMIT.SLIDING", "k", LIMIT, WINDOW, "COST", cost), {allowed and 1 or 0, remaining, cost > LIMIT and -1 or retry, reset})
  end
  t.advance(WINDOW + 1)
  t.equal(call("EXISTS", "k"), 0)
end)

test("a sliding window is exact within a millisecond, and keeps one entry for it", function(t)
  call("RATELIMIT.SLIDING", "k", 2, 10)
  t.advance(0.75)
  call("RATELIMIT.SLIDING", "k", 2, 10)
  t.equal(call("ZCARD", "k"), 1)
  t.advance(9.5)
  t.equal(call("RATELIMIT.SLIDING", "k", 2, 10, "COST", 2), {0, 0, 1, 1})
  t.advance(0.5)
  t.equal(call("RATELIMIT.SLIDING", "k", 2, 10, "COST", 2), {1, 0, 0, 10})
end)

test("a sliding window stays exact when its running total passes 2^53", function(t)
  local limit = 2 ^ 53 - 1
  local half = (limit - 1) / 2
  call("RATELIMIT.SLIDING", "k", limit, 100, "COST", half)
  for _ = 1, 9 do
    t.advance(50)
    t.equal(call("RATELIMIT.SLIDING", "k", limit, 100, "COST", half), {1, 1, 0, 100})
    t.equal(call("RATELIMIT.SLIDING", "k", limit, 100, "COST", 2), {0, 1, 50, 100})
  end
end)

test("a bucket refills by count in each period", function(t)
  t.equal(call("RATELIMIT.BUCKET", "k", 5, 3, 1000, "COST", 0), {1, 5, 0, 0})
  t.equal(call("RATELIMIT.BUCKET", "k", 5, 3, 1000, "COST", 6), {0, 5, -1, 0})
  t.equal(call("EXISTS", "k"), 0)
  t.equal(call("RATELIMIT.BUCKET", "k", 5, 3, 1000, "COST", 5), {1, 0, 0, 1667})
  t.advance(333)
  t.equal(call("RATELIMIT.BUCKET", "k", 5, 3, 1000), {0, 0, 1, 1334})
  t.advance(1)
  t.equal(call("RATELIMIT.BUCKET", "k", 5, 3, 1000), {1, 0, 0, 1666})
  t.advance(1667)
  t.equal(call("EXISTS", "k"), 0)
end)

test("a bucket loses no fraction of a token", function(t)
  local allowed = 0
  for _ = 0, 700 do
    allowed = allowed + call("RATELIMIT.BUCKET", "k", 2, 3, 7)[1]
    t.advance(1)
  end
  t.equal(allowed, 2 + 300)
end)

test("a shorter period does not turn old progress into a burst", function(t)
  call("RATELIMIT.BUCKET", "k", 100, 1, 3600000, "COST", 99)
  t.advance(1800000)
  call("RATELIMIT.BUCKET", "k", 100, 1, 3600000)
  t.equal(call("RATELIMIT.BUCKET", "k", 100, 1, 1000, "COST", 0)[2], 0)
end)

test("a clock that is set back frees nothing", function(t)
  call("RATELIMIT.SLIDING", "sliding", 1, 1000)
  call("RATELIMIT.BUCKET", "bucket", 1, 1, 1000)
  t.advance(-5000)
  t.equal(call("RATELIMIT.SLIDING", "sliding", 1, 1000)[1], 0)
  t.equal(call("RATELIMIT.BUCKET", "bucket", 1, 1, 1000)[1], 0)
end)

test("the largest numbers stay exact", function(t)
  local big = 2 ^ 53 - 1
  for n = 1, 2 do
    t.equal(call("RATELIMIT.FIXED", "fixed", big, big), {1, big - n, 0, big})
    t.equal(call("RATELIMIT.SLIDING", "sliding", big, big), {1, big - n, 0, big})
    t.equal(call("RATELIMIT.BUCKET", "bucket", big, 1, big, "COST", 2), {1, big - 2 * n, 0, big})
    t.equal(call("RATELIMIT.BUCKET", "fast", big, big, 1), {1, big - n, 0, 1})
  end
  t.refused("'limit'", "RATELIMIT.SLIDING", "k", -1, 1000)
  t.refused("'cost'", "RATELIMIT.BUCKET", "k", 1, 1, 1, "COST", -1)
end)

test("a limit of 0 refuses every call", function(t)
  for cost = 0, 1 do
    t.equal(redis.call("RATELIMIT.FIXED", "k", 0, 1000, "COST", cost), {0, 0, -1, 0})
    t.equal(redis.call("RATELIMIT.SLIDING", "k", 0, 1000, "COST", cost), {0, 0, -1, 0})
    t.equal(redis.call("RATELIMIT.BUCKET", "k", 0, 1, 1000, "COST", cost), {0, 0, -1, 0})
    t.equal(redis.call("RATELIMIT.BUCKET", "k", 5, 0, 1000, "COST", cost), {0, 0, -1, 0})
  end
  t.equal(redis.call("SEMAPHORE.ACQUIRE", "k", "a", 0, 1000, "WAIT", 50), 0)
  t.refused("LIMIT", "CODE.ISSUE", "k", "PERDAY", 0)
  t.equal(redis.call("DBSIZE"), 0)
  redis.call("STOCK.SET", "k", 1)
  t.refused("LIMIT", "STOCK.BUY", "k", "a", "LIMIT", 0)
end)
