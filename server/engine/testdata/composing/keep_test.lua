local call = redis.call

test("guesses and limits count although the caller fails", function(t)
  local code = call("CODE.ISSUE", "code")
  for _ = 1, 5 do
    t.refused("DENIED", "RUN", [[
      redis.call("SET", "undone", 1)
      redis.call("CODE.VERIFY", "code", "wrong")
      redis.call("RATELIMIT.FIXED", "fixed", 5, 1000)
      redis.call("RATELIMIT.SLIDING", "sliding", 5, 1000)
      redis.call("RATELIMIT.BUCKET", "bucket", 5, 1, 1000)
      redis.call("CL.THROTTLE", "throttle", 4, 1, 1)
      return redis.error_reply("DENIED wrong code")]])
  end
  t.equal({call("CODE.VERIFY", "code", code), call("EXISTS", "undone")}, {0, 0})
  t.equal(call("RATELIMIT.FIXED", "fixed", 5, 1000), {0, 0, 1000, 1000})
  t.equal(call("RATELIMIT.SLIDING", "sliding", 5, 1000), {0, 0, 1000, 1000})
  t.equal(call("RATELIMIT.BUCKET", "bucket", 5, 1, 1000), {0, 0, 1000, 5000})
  t.equal(call("CL.THROTTLE", "throttle", 4, 1, 1), {1, 5, 0, 1, 5})
end)

test("a failed caller keeps the day's count of codes, and the earlier code", function(t)
  local code = call("CODE.ISSUE", "k")
  for _ = 1, 2 do
    t.refused("boom", "RUN", [[redis.call("CODE.ISSUE", "k") error("boom")]])
  end
  t.refused("LIMIT", "CODE.ISSUE", "k")
  t.equal(call("CODE.VERIFY", "k", code), 1)
end)

test("a command keeps its own writes, but not those of a part that failed", function(t)
  t.refused("NO", "RUN.KEEP", [[redis.call("INCR", "n") return redis.error_reply("NO way")]])
  t.refused("boom", "RUN.KEEP", [[redis.call("INCR", "n") error("boom")]])
  t.refused("boom", "RUN", [=[redis.call("RUN.KEEP", [[
    redis.call("INCR", "n")
    redis.pcall("RUN", "redis.call('INCRBY', 'n', 10) error('inner')")
    redis.try(function() redis.call("INCRBY", "n", 100) error("inner") end)
    error("boom")]])]=])
  t.equal(call("GET", "n"), "3")
end)

test("kept writes pass through every level, and are done on what the undo leaves", function(t)
  call("RPUSH", "list", "old")
  t.refused("boom", "RUN", [=[
    redis.call("RPUSH", "list", "before")
    redis.try(redis.call, "RUN", [[redis.call("RUN.KEEP", "redis.call('RPUSH', 'list', 'kept')") error("inner")]])
    redis.keep(redis.call, "RPUSH", "list", "too")
    redis.call("DEL", "list")
    error("boom")]=])
  t.equal(call("LRANGE", "list", 0, -1), {"old", "kept", "too"})
end)

test("a kept write finds an expired key gone", function(t)
  call("SET", "n", 50, "PX", 10)
  t.advance(11)
  t.refused("boom", "RUN", [[redis.call("GET", "n") redis.keep(redis.call, "INCR", "n") error("boom")]])
  t.equal({call("GET", "n"), call("PTTL", "n")}, {"1", -1})
end)

test("discarding and parking undo kept writes", function(t)
  local count = [[redis.call("RATELIMIT.FIXED", "k", 5, 1000) ]]
  call("RUN", count .. "redis.discard_writes()")
  t.refused("boom", "RUN", count .. "redis.discard_writes() error('boom')")
  t.refused("boom", "RUN.KEEP", count .. "redis.discard_writes() error('boom')")
  local waiter = t.start("RUN.KEEP", count .. "return redis.call('BLPOP', 'list', 0)")
  t.equal(call("EXISTS", "k"), 0)
  call("RPUSH", "list", "x")
  t.equal({waiter.reply(), call("GET", "k")}, {{"list", "x"}, "1"})
end)

test("a script with the flag rollback keeps them too, and cannot have the flag itself", function(t)
  t.refused("boom", "EVAL", "#!lua flags=rollback\nredis.call('SET', 'a', 1) redis.call('RATELIMIT.FIXED', 'k', 5, 1000) error('boom')", 0)
  t.equal(call("MGET", "a", "k"), {false, "1"})
  t.refused("Unexpected flag", "EVAL", "#!lua flags=keep-on-error\nreturn 1", 0)
end)

test("redis.try undoes what raises an error, and otherwise is pcall", function(t)
  t.equal(call("RUN", [[
    redis.call("SET", "a", 1)
    local failed = {redis.try(function(key)
      redis.call("INCR", "a")
      assert(redis.try(redis.call, "SET", key, 1))
      redis.call("LPUSH", "a", "x")
    end, "b")}
    local passed = {redis.try(function(...) redis.call("SET", "c", 1) return ... end, 7, 8)}
    return {failed[1], failed[2]:sub(1, 9), passed}]]), {false, "WRONGTYPE", {1, 7, 8}})
  t.equal(call("MGET", "a", "b", "c"), {"1", false, "1"})
end)

test("kept writes outlast a trigger's refusal, and a trigger never waits", function(t)
  t.refused("REFUSED", "SET", "guarded:k", 1)
  t.refused("REFUSED", "RUN", [[redis.call("RATELIMIT.FIXED", "k", 5, 1000) redis.call("SET", "guarded:k", 1)]])
  t.refused("REFUSED", "RUN.KEEP", [[redis.call("INCR", "k") redis.call("SET", "guarded:k", 1)]])
  t.equal(call("MGET", "refusals", "k", "guarded:k"), {"3", "2", false})
end)
