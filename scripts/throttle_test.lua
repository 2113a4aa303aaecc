local call = redis.call

test("a burst, and then one for each interval", function(t)
  t.equal(call("CL.THROTTLE", "k", 15, 30, 60), {0, 16, 15, -1, 2})
  t.equal(call("GET", "k"), string.format("%d000000", redis.now() + 2000), "as redis-cell stores it")
  t.equal(call("CL.THROTTLE", "k", 15, 30, 60, 15), {0, 16, 0, -1, 32})
  t.equal(call("CL.THROTTLE", "k", 15, 30, 60), {1, 16, 0, 2, 32})
  t.advance(1999)
  t.equal(call("CL.THROTTLE", "k", 15, 30, 60), {1, 16, 0, 1, 31})
  t.advance(1)
  t.equal(call("CL.THROTTLE", "k", 15, 30, 60), {0, 16, 0, -1, 32})
  t.advance(32001)
  t.equal(call("EXISTS", "k"), 0)
end)

test("a quantity of 0 looks, and one past the burst never fits", function(t)
  t.equal(call("CL.THROTTLE", "k", 4, 1, 1, 0), {0, 5, 5, -1, 0})
  t.equal(call("CL.THROTTLE", "k", 4, 1, 1, 6), {1, 5, 5, -1, 0})
  t.equal(call("EXISTS", "k"), 0)
end)

test("an interval that is no whole number admits exactly the burst", function(t)
  for _, rate in ipairs{{3, 1}, {7, 86400}, {999999, 1}} do
    for n = 1, 10 do
      t.equal(call("CL.THROTTLE", rate[1], 9, rate[1], rate[2])[3], 10 - n)
    end
    t.equal(call("CL.THROTTLE", rate[1], 9, rate[1], rate[2])[1], 1)
  end
end)

test("extreme rates", function(t)
  t.refused("'count'", "CL.THROTTLE", "k", 1, 0, 1)
  t.refused("'count'", "CL.THROTTLE", "k", 1, 2e9, 1)
  local big = 2 ^ 53 - 1
  t.equal(call("CL.THROTTLE", "k", big, 1, big, big), {0, big + 1, 1, -1, big})
  t.equal(call("CL.THROTTLE", "k", 0, 1, 1)[1], 1)
end)
