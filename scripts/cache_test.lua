local call = redis.call

local function lease_for(key)
  local reply = call("CACHE.GET", key, 100)
  assert(reply[1] == "fill")
  return reply[2]
end

test("one caller fills, and the others wait or get nil", function(t)
  local lease = lease_for("k")
  t.equal(call("GET", "k"), false)
  t.equal(call("CACHE.GET", "k", 100), false)
  local waiter = t.start("CACHE.GET", "k", 100, "WAIT", 50)
  t.equal(call("CACHE.FILL", "k", "1", "wrong", 1000), 0)
  t.equal(call("CACHE.FILL", "k", lease, "", 1000), 1)
  t.equal(waiter.reply(), {"hit", ""})
  t.equal({call("GET", "k"), call("PTTL", "k"), call("DBSIZE")}, {"", 1000, 1})
end)

test("a lapsed lease passes to the first waiter", function(t)
  local lease = lease_for("k")
  local first, second = t.start("CACHE.GET", "k", 100, "WAIT", 500), t.start("CACHE.GET", "k", 100, "WAIT", 500)
  t.advance(101)
  assert(second.blocked())
  t.equal(call("CACHE.FILL", "k", lease, "late", 1000), 0)
  t.equal(call("CACHE.FILL", "k", first.reply()[2], "v", 1000), 1)
  t.equal(second.reply(), {"hit", "v"})
end)

test("a slow fill cannot bring stale data back", function(t)
  local lease = lease_for("k")
  t.equal(call("CACHE.DROP", "k"), 1)
  t.equal(call("CACHE.DROP", "k"), 0)
  t.equal(call("CACHE.FILL", "k", lease, "stale", 1000), 0)

  lease = lease_for("k")
  call("SET", "k", "newer")
  t.equal(call("CACHE.FILL", "k", lease, "stale", 1000), 0)
  t.equal({call("GET", "k"), call("DBSIZE")}, {"newer", 1})
end)

test("keys that share a hash tag do not share a lease", function(t)
  for _, key in ipairs{"a", "{a}", "{a}b", "{}a", "a}", ""} do
    lease_for(key)
  end
  t.equal(call("EXISTS", "moonbase:lease{a}", "moonbase:lease:{a}", "moonbase:lease:{a}b"), 3)
end)

test("jitter adds up to a share of the ttl", function()
  local least, most = math.huge, 0
  for key = 1, 100 do
    call("CACHE.FILL", key, lease_for(key), "v", 1000, "JITTER", 10)
    least, most = math.min(least, call("PTTL", key)), math.max(most, call("PTTL", key))
  end
  assert(1000 <= least and least < 1030 and 1070 < most and most <= 1100)
end)

test("a plain DEL voids the lease, whatever the key's name", function(t)
  for _, delete in ipairs{"DEL", "UNLINK"} do
    for _, key in ipairs{"a", "{a}b", "{}a", "a}", "a{", ""} do
      local lease = lease_for(key)
      t.equal(call(delete, "other", key), 0)
      t.equal(call("CACHE.FILL", key, lease, "stale", 1000), 0, key)
    end
  end
  t.equal(call("DBSIZE"), 0)

  local lease = lease_for("k")
  local waiter = t.start("CACHE.GET", "k", 100, "WAIT", 50)
  call("DEL", "{k}other")
  assert(waiter.blocked())
  call("DEL", "k")
  t.equal(call("CACHE.FILL", "k", lease, "stale", 1000), 0)
  t.equal(call("CACHE.FILL", "k", waiter.reply()[2], "fresh", 1000), 1)
end)

test("over maxmemory a hit is served, and no lease is given", function(t)
  call("SET", "k", "v")
  lease_for("filling")
  call("CONFIG", "SET", "maxmemory", 1)
  t.equal(call("CACHE.GET", "k", 100), {"hit", "v"})
  t.equal(call("CACHE.GET", "filling", 100), false)
  t.refused("OOM", "CACHE.GET", "missing", 100)
end)
