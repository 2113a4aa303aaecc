local call = redis.call

local LOCKED = [[
  redis.call("INCR", "runs")
  local ok, token = pcall(redis.call, "LOCK.ACQUIRE", "lock", "me", 1000, "WAIT", 100)
  return token and "got it" or "gave up"]]

test("a wait passes outwards, through pcall, and hides the writes before it", function(t)
  call("LOCK.ACQUIRE", "lock", "other", 1000)
  local waiter = t.start("RUN", "return redis.call('RUN', [=[" .. LOCKED .. "]=])")
  assert(waiter.blocked())
  t.equal(call("GET", "runs"), false)
  call("LOCK.RELEASE", "lock", "other")
  t.equal({waiter.reply(), call("GET", "runs")}, {"got it", "1"})
end)

test("at the timeout the inner call gives its timeout reply, and the run goes on", function(t)
  call("LOCK.ACQUIRE", "lock", "other", 1000)
  local first, second = t.start("RUN", LOCKED), t.start("RUN", LOCKED)
  t.advance(99)
  assert(first.blocked())
  t.advance(1)
  t.equal(call("GET", "runs"), "2")
  t.equal({first.reply(), second.reply()}, {"gave up", "gave up"})
end)

test("built-in commands wait too, in the database that they were called in", function(t)
  call("SELECT", 1)
  for _, case in ipairs{
    {"'BLPOP', 'k', 1", {"RPUSH", "k", "x"}, {"k", "x"}},
    {"'BLMOVE', 'k', 'to', 'LEFT', 'LEFT', 1", {"RPUSH", "k", "x"}, "x"},
    {"'BZPOPMIN', 'k', 1", {"ZADD", "k", 1, "x"}, {"k", "x", "1"}},
    {"'XREAD', 'BLOCK', 1000, 'STREAMS', 'k', '$'", {"XADD", "k", "1-1", "f", "v"}, {{"k", {{"1-1", {"f", "v"}}}}}},
  } do
    local code = "redis.call('SELECT', 1) return {redis.call(" .. case[1] .. ")}"
    local served = t.start("RUN", code)
    assert(served.blocked(), case[1])
    call(unpack(case[2]))
    t.equal(served.reply(), {case[3]})
    local late = t.start("RUN", code)
    t.advance(1000)
    t.equal(late.reply(), {false})
  end
end)

test("the first wait's deadline bounds the run, and a later wait keeps a shorter timeout", function(t)
  local function two_pops(first, second)
    return t.start("RUN", ("return {redis.call('BLPOP', 'a', %s), redis.call('BLPOP', 'b', %s), redis.call('BLPOP', 'c', 0)}"):format(first, second))
  end
  for _, case in ipairs{{1, 5, 400}, {1, 0, 400}, {0, 0.1, 100}} do
    local waiter = two_pops(case[1], case[2])
    t.advance(600)
    call("RPUSH", "a", "x")
    t.advance(case[3] - 1)
    assert(waiter.blocked())
    t.equal(call("LLEN", "a"), 1)
    t.advance(1)
    t.equal({waiter.reply(), call("LLEN", "a")}, {{{"a", "x"}, false, false}, 0})
  end
end)

test("inside MULTI or EVAL every wait times out at once, as does WAIT for replicas", function(t)
  local pop = "return {redis.call('BLPOP', 'k', 0), redis.call('TAKE', 'n', 1, 0)}"
  t.equal(call("EVAL", "return redis.call('RUN', ARGV[1])", 0, pop), {false, "late"})
  call("MULTI")
  call("RUN", pop)
  t.equal(call("EXEC"), {{false, "late"}})
  t.equal(call("RUN", "return redis.call('WAIT', 1, 0)"), 0)
end)

test("a module that wants two items does not hold up a client that wants one", function(t)
  local greedy = t.start("RUN", "return {redis.call('BLPOP', 'k', 0)[2], redis.call('BLPOP', 'k', 0)[2]}")
  local plain = t.start("BLPOP", "k", 0)
  call("RPUSH", "k", "a")
  t.equal(plain.reply(), {"k", "a"})
  call("RPUSH", "k", "b", "c")
  t.equal(greedy.reply(), {"b", "c"})
end)

test("every waiter is tried, in arrival order", function(t)
  local large, first, second = t.start("TAKE", "k", 5, 0), t.start("TAKE", "k", 1, 0), t.start("TAKE", "k", 1, 0)
  call("INCR", "k")
  t.equal(first.reply(), 0)
  assert(large.blocked() and second.blocked())
end)

test("a waiter is tried once more at its timeout", function(t)
  local waiter = t.start("RUN", "return redis.call('GET', 'unwatched') or redis.block{timeout = 100}")
  call("SET", "unwatched", "v")
  assert(waiter.blocked())
  t.advance(100)
  t.equal(waiter.reply(), "v")
end)

test("ordered waiters keep a strict line, among those of one command", function(t)
  local large, small = t.start("TAKE.ORDERED", "k", 5, 0), t.start("TAKE.ORDERED", "k", 1, 0)
  local hasty, wrapped = t.start("TAKE.ORDERED", "k", 1, 10), t.start("RUN", "return {redis.call('TAKE.ORDERED', 'k', 1, 10)}")
  local other, unordered = t.start("TAKE.OTHER", "k", 1, 0), t.start("TAKE", "k", 1, 0)
  call("INCRBY", "k", 3)
  t.equal({other.reply(), unordered.reply()}, {2, 1})
  t.advance(10)
  t.equal({hasty.reply(), wrapped.reply()}, {"late", {"late"}})
  assert(small.blocked())
  call("INCRBY", "k", 5)
  t.equal({large.reply(), small.reply()}, {1, 0})
end)
