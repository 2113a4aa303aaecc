local call = redis.call
local DAY = 86400000

test("a code works once, until it is replaced or lapses", function(t)
  t.equal(call("CODE.VERIFY", "k", ""), 0)
  t.equal(call("DBSIZE"), 0)
  local old, new = call("CODE.ISSUE", "k"), call("CODE.ISSUE", "k", "DIGITS", 20)
  assert(old:find("^%d%d%d%d%d%d$") and #new == 20)
  t.equal(call("CODE.VERIFY", "k", old), 0)
  t.advance(119999)
  t.equal(call("CODE.VERIFY", "k", new), 1)
  t.equal(call("CODE.VERIFY", "k", new), 0)
  t.equal(call("CODE.VERIFY", "k", ""), 0)
  local brief = call("CODE.ISSUE", "k", "TTL", 10)
  t.advance(10)
  t.equal(call("CODE.VERIFY", "k", brief), 0)
end)

test("five wrong guesses void the code", function(t)
  for wrong, outcome in pairs{[4] = 1, [5] = 0} do
    local code = call("CODE.ISSUE", "k")
    for _ = 1, wrong do
      t.equal(call("CODE.VERIFY", "k", "x"), 0)
    end
    t.equal(call("CODE.VERIFY", "k", code), outcome)
  end
end)

test("the day runs from the first code, verified or not", function(t)
  call("CODE.VERIFY", "k", call("CODE.ISSUE", "k"))
  t.advance(DAY - 1)
  call("CODE.ISSUE", "k")
  local last = call("CODE.ISSUE", "k")
  t.refused("LIMIT", "CODE.ISSUE", "k")
  t.advance(2)
  t.equal(call("CODE.VERIFY", "k", last), 1, "a code outlasts the day")
  call("CODE.ISSUE", "k", "PERDAY", 1)
  t.refused("LIMIT", "CODE.ISSUE", "k", "PERDAY", 1)
  t.advance(DAY + 1)
  t.equal(call("EXISTS", "k"), 0)
end)

test("every digit is as likely as any other", function()
  local codes = {}
  for i = 1, 200 do
    codes[i] = call("CODE.ISSUE", i, "DIGITS", 50)
  end
  for digit = 0, 9 do
    local _, count = table.concat(codes):gsub(digit, "")
    assert(math.abs(count - 1000) < 200, count) -- Over six standard deviations.
  end
end)

test("a cooldown is the least time between two codes, used or not", function(t)
  t.equal(call("CODE.VERIFY", "k", call("CODE.ISSUE", "k")), 1)
  t.advance(999)
  t.refused("LIMIT no more codes for 1 ms", "CODE.ISSUE", "k", "COOLDOWN", 1000)
  t.advance(1)
  local code = call("CODE.ISSUE", "k", "COOLDOWN", 1000, "PERDAY", 2)
  t.refused("LIMIT no more codes for " .. DAY - 1000 .. " ms", "CODE.ISSUE", "k", "COOLDOWN", 1000, "PERDAY", 2)
  t.equal(call("CODE.VERIFY", "k", code), 1)

  call("CODE.VERIFY", "long", call("CODE.ISSUE", "long", "COOLDOWN", 2 * DAY))
  t.advance(2 * DAY - 1)
  t.refused("LIMIT no more codes for 1 ms", "CODE.ISSUE", "long", "COOLDOWN", 2 * DAY)
end)
