-- Each family of commands refuses every value but its own, and leaves it alone.

local families = {
  {"RATELIMIT.FIXED k 9 1000"},
  {"RATELIMIT.SLIDING k 9 1000"},
  {"RATELIMIT.BUCKET k 9 1 1000"},
  {"CL.THROTTLE k 9 1 1"},
  {"LOCK.ACQUIRE k a 1000", "LOCK.RELEASE k a", "LOCK.EXTEND k a 1", "LOCK.INFO k"},
  {"RWLOCK.ACQUIRE k a READ 1000", "RWLOCK.ACQUIRE k b WRITE 1000", "RWLOCK.RELEASE k a", "RWLOCK.EXTEND k a 1"},
  {"SEMAPHORE.ACQUIRE k a 2 1000", "SEMAPHORE.RELEASE k a"},
  {"CODE.ISSUE k", "CODE.VERIFY k 1"},
  {"STOCK.SET k 1", "STOCK.LEFT k", "STOCK.BUY k a", "STOCK.REFUND k a"},
  {"BF.RESERVE k 0.1 9", "BF.ADD k a", "BF.MADD k a", "BF.INSERT k ITEMS a", "BF.EXISTS k a", "BF.MEXISTS k a", "BF.INFO k", "BF.CARD k"},
  {"QUEUE.PUSH k a", "QUEUE.POP k 1", "QUEUE.ACK k 1", "QUEUE.EXTEND k 1 1 1", "QUEUE.NACK k 1 1", "QUEUE.LEN k", "QUEUE.DEAD k 1",
    "QUEUE.PUSH k a UNIQUE n", "QUEUE.RETRY k 1"},
}
local plain = {
  "SET k hello PX 5000", "SET k 7", "SET k 1234567890123456789", "SETRANGE k 26 x",
  "HSET k left 1", "RPUSH k a", "SADD k a", "ZADD k 0 a", "ZADD k 1 a 9e15 b",
}

local function words(line)
  local list = {}
  for word in line:gmatch("%S+") do
    list[#list + 1] = word
  end
  return unpack(list)
end

local function check(t, maker, commands)
  redis.call("DEL", "k")
  redis.call(words(maker))
  local before = {redis.call("DUMP", "k"), redis.call("PTTL", "k"), 1}
  for _, line in ipairs(commands) do
    local reply = redis.pcall(words(line))
    t.equal(type(reply) == "table" and reply.err and reply.err:sub(1, 9), "WRONGTYPE", line .. " after " .. maker)
    t.equal({redis.call("DUMP", "k"), redis.call("PTTL", "k"), redis.call("DBSIZE")}, before, line)
  end
end

test("foreign values are refused and left alone", function(t)
  for _, family in ipairs(families) do
    for _, maker in ipairs(plain) do
      check(t, maker, family)
    end
    for _, other in ipairs(families) do
      if other ~= family then
        check(t, other[1], family)
      end
    end
  end
end)

test("any string can be cached, and nothing else", function(t)
  check(t, "HSET k f v", {"CACHE.GET k 100", "CACHE.FILL k 1 v 100", "CACHE.DROP k"})
end)
