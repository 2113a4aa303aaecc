-- Values as the first release stored them, which every later one must read.

local call = redis.call

test("a stored queue", function(t)
  local dead, held, ready, delayed = 1798914009163318, 1798914009194113, 1798914009211532, 1798914009213569
  for _, member in ipairs{
    "\0Q1\0\16\0\0\0\0\0\0\0\6d\26N\128\34\140",
    "\0Q2\0\0\1\236D\141 }\0\16\0\0\0\0\0\0\0\6d\26N\128*\129",
    "\0Q3\0\0\1\236D\141 w\0\16\0\0\0\0\0\0\0\6d\26N\127\222\129",
    "\0Q4\0\0\1\162\215\161hh\0\16\0\0\0\0\0\0\0\6d\26N\127f6",
    "\0Q5\0\6d\26N\127f61\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0Q4\0\0\1\162\215\161hh\0\16\0\0\0\0\0\0\0\6d\26N\127f6",
    "\0Q5\0\6d\26N\127f62dead",
    "\0Q5\0\6d\26N\127\222\1291\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\25\0Q3\0\0\1\236D\141 w\0\16\0\0\0\0\0\0\0\6d\26N\127\222\129",
    "\0Q5\0\6d\26N\127\222\1292held",
    "\0Q5\0\6d\26N\128\34\1401\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\25\0Q1\0\16\0\0\0\0\0\0\0\6d\26N\128\34\140",
    "\0Q5\0\6d\26N\128\34\1402ready",
    "\0Q5\0\6d\26N\128*\1291\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\25\0Q2\0\0\1\236D\141 }\0\16\0\0\0\0\0\0\0\6d\26N\128*\129",
    "\0Q5\0\6d\26N\128*\1292delayed",
  } do
    call("ZADD", "q", 0, member)
  end
  t.equal(call("QUEUE.LEN", "q"), {1, 1, 1, 1})
  t.equal(call("QUEUE.DEAD", "q", 9), {{dead, "dead", 1}})
  t.equal({call("QUEUE.RETRY", "q", dead), call("QUEUE.EXTEND", "q", held, 1, 10), call("QUEUE.NACK", "q", held, 1)}, {1, 1, 1})
  t.equal(call("QUEUE.POP", "q", 100, "COUNT", 9), {{dead, "dead", 2}, {held, "held", 2}, {ready, "ready", 1}})
  for _, id in ipairs{dead, held, ready, delayed} do
    t.equal(call("QUEUE.ACK", "q", id), 1)
  end
  t.equal(call("EXISTS", "q"), 0)
end)

test("a stored code", function(t)
  for _, key in ipairs{"used", "replaced"} do
    call("SET", key, "code:1:1799000409218:2114274009218:4:411880", "PX", 1000)
  end
  t.equal({call("CODE.VERIFY", "used", "x"), call("CODE.VERIFY", "used", "411880"), call("CODE.VERIFY", "used", "411880")}, {0, 1, 0})
  t.equal(call("CODE.VERIFY", "replaced", call("CODE.ISSUE", "replaced", "COOLDOWN", 1000)), 1)
end)

test("a stored lock", function(t)
  call("SET", "lock", "lock:1798914009229830:me", "PX", 1000)
  t.equal(call("LOCK.ACQUIRE", "lock", "me", 1000), 1798914009229830)
end)

test("a stored lease", function(t)
  for filled, before in pairs{[0] = "DEL", [1] = "GET"} do
    call("DEL", "page")
    call("SET", "moonbase:lease{page}", "1798914009235579", "PX", 1000)
    call(before, "page")
    t.equal(call("CACHE.FILL", "page", "1798914009235579", "v", 1000), filled)
  end
end)
