local call = redis.call

test("highest priority first, then oldest", function(t)
  for _, job in ipairs{{"d", 0}, {"f", -2 ^ 52}, {"b", 5}, {"e", 0}, {"c", 5}, {"a", 2 ^ 52}} do
    call("QUEUE.PUSH", "q", job[1], "PRIORITY", job[2])
  end
  for payload in ("abcdef"):gmatch(".") do
    local job = call("QUEUE.POP", "q", 100)
    t.equal({job[2], job[3], call("QUEUE.ACK", "q", job[1]), call("QUEUE.ACK", "q", job[1])}, {payload, 1, 1, 0})
  end
  t.equal(call("QUEUE.POP", "q", 100), false)
  t.equal(call("DBSIZE"), 0)
end)

test("a job comes back in its old place, and only its latest delivery holds it", function(t)
  local id = call("QUEUE.PUSH", "q", "\0\255\n")
  call("QUEUE.PUSH", "q", "")
  t.equal(call("QUEUE.EXTEND", "q", id, 0, 100), 0)
  t.equal(call("QUEUE.POP", "q", 100), {id, "\0\255\n", 1})
  t.advance(99)
  t.equal(call("QUEUE.EXTEND", "q", id, 1, 100), 1)
  t.advance(99)
  t.equal(call("QUEUE.LEN", "q"), {1, 0, 1, 0})
  t.advance(1)
  t.equal(call("QUEUE.LEN", "q"), {2, 0, 0, 0})
  t.equal(call("QUEUE.EXTEND", "q", id, 1, 100), 0)
  t.equal(call("QUEUE.POP", "q", 100), {id, "\0\255\n", 2})
  t.equal(call("QUEUE.NACK", "q", id, 1), 0)
  t.equal(call("QUEUE.NACK", "q", id, 2, "DELAY", 50), 1)
  t.equal(call("QUEUE.NACK", "q", id, 2), 0)
  t.equal(call("QUEUE.LEN", "q"), {1, 1, 0, 0})
  t.equal(call("QUEUE.POP", "q", 2 ^ 53 - 1)[2], "")
  t.advance(50)
  t.equal(call("QUEUE.POP", "q", 100)[3], 3)
end)

test("after its last attempt a job is dead, and is kept", function(t)
  local lapsed, refused = call("QUEUE.PUSH", "q", "a", "ATTEMPTS", 1), call("QUEUE.PUSH", "q", "b", "ATTEMPTS", 2)
  call("QUEUE.POP", "q", 100)
  for deliveries = 1, 2 do
    call("QUEUE.POP", "q", 100)
    t.equal(call("QUEUE.NACK", "q", refused, deliveries), 1)
  end
  t.equal(call("QUEUE.LEN", "q"), {0, 0, 1, 1})
  t.advance(100)
  t.equal(call("QUEUE.POP", "q", 100), false)
  t.equal(call("QUEUE.DEAD", "q", 9), {{refused, "b", 2}, {lapsed, "a", 1}})
  t.equal(call("QUEUE.ACK", "q", refused), 1)
  t.equal({call("QUEUE.DEAD", "q", 0), call("QUEUE.DEAD", "q", 1)}, {{}, {{lapsed, "a", 1}}})
end)

test("a job can be removed wherever it is", function(t)
  local ids = {}
  for i, delay in ipairs{0, 0, 10, 10, 2 ^ 53} do
    ids[i] = call("QUEUE.PUSH", "q", i, "DELAY", delay)
  end
  t.advance(10)
  call("QUEUE.POP", "q", 100)
  t.equal(call("QUEUE.LEN", "q"), {3, 1, 1, 0})
  for _, id in ipairs(ids) do
    t.equal(call("QUEUE.ACK", "q", id), 1)
  end
  t.equal(call("DBSIZE"), 0)
end)

test("workers wake for a push, a delay's end and a lapse", function(t)
  local workers = {}
  for i = 1, 4 do
    workers[i] = t.start("QUEUE.POP", "q", 300, "WAIT", 1000)
  end
  local later = call("QUEUE.PUSH", "q", "later", "DELAY", 200)
  local now = call("QUEUE.PUSH", "q", "now", "ATTEMPTS", 1)
  t.equal(workers[1].reply(), {now, "now", 1})
  t.advance(199)
  assert(workers[2].blocked())
  t.advance(1)
  t.equal(workers[2].reply(), {later, "later", 1})
  t.advance(300)
  t.equal(workers[3].reply(), {later, "later", 2})
  call("QUEUE.ACK", "q", later)
  t.advance(500)
  t.equal(workers[4].reply(), false)
end)

test("a mass of due jobs is taken in over several calls", function(t)
  call("EVAL", "for i = 1, 10002 do redis.call('QUEUE.PUSH', KEYS[1], i, 'DELAY', i, 'PRIORITY', i) end", 1, "q")
  t.advance(10002)
  t.equal(call("QUEUE.POP", "q", 100)[2], "10000")
  t.equal(call("QUEUE.POP", "q", 100)[2], "10002")
  t.equal(call("QUEUE.LEN", "q"), {10000, 0, 2, 0})
end)

test("a unique name is taken until its job is acknowledged or dead", function(t)
  local id = call("QUEUE.PUSH", "q", "a", "UNIQUE", "n", "ATTEMPTS", 1)
  t.equal(call("QUEUE.PUSH", "q", "b", "UNIQUE", "n"), id)
  call("QUEUE.POP", "q", 100)
  t.equal(call("QUEUE.PUSH", "q", "b", "UNIQUE", "n"), id)
  t.equal(call("QUEUE.LEN", "q"), {0, 0, 1, 0})
  for _, name in ipairs{"", "n\0", "nn"} do
    local other = call("QUEUE.PUSH", "q", "c", "UNIQUE", name)
    assert(other ~= id)
    call("QUEUE.ACK", "q", other)
  end

  t.advance(100)
  local second = call("QUEUE.PUSH", "q", "b", "UNIQUE", "n")
  assert(second ~= id)
  t.equal(call("QUEUE.RETRY", "q", id), 0, "the name is taken")
  call("QUEUE.ACK", "q", second)
  t.equal(call("QUEUE.RETRY", "q", id), 1)
  t.equal(call("QUEUE.PUSH", "q", "b", "UNIQUE", "n"), id)
  call("QUEUE.ACK", "q", id)
  t.equal(call("EXISTS", "q"), 0)
end)

test("retries wait twice as long each time, after a refusal or a lapse", function(t)
  local id = call("QUEUE.PUSH", "q", "a", "BACKOFF", 100, 500)
  for deliveries, wait in ipairs{100, 200, 400, 500, 500} do
    t.equal(call("QUEUE.POP", "q", 10), {id, "a", deliveries})
    t.equal(call("QUEUE.EXTEND", "q", id, deliveries, 30), 1)
    t.equal(call("QUEUE.LEN", "q"), {0, 0, 1, 0})
    if deliveries % 2 == 0 then
      t.equal(call("QUEUE.NACK", "q", id, deliveries), 1)
    else
      t.advance(30)
      t.equal(call("QUEUE.NACK", "q", id, deliveries), 0)
    end
    t.advance(wait - 1)
    t.equal({call("QUEUE.POP", "q", 10), call("QUEUE.LEN", "q")}, {false, {0, 1, 0, 0}})
    t.advance(1)
    t.equal(call("QUEUE.LEN", "q"), {1, 0, 0, 0})
  end
  call("QUEUE.POP", "q", 10)
  call("QUEUE.NACK", "q", id, 6, "DELAY", 0)
  t.equal(call("QUEUE.POP", "q", 10), {id, "a", 7}, "a delay takes the place of the back-off")
  call("QUEUE.ACK", "q", id)
  t.equal(call("EXISTS", "q"), 0)

  t.refused("'backoff'", "QUEUE.PUSH", "q", "a", "BACKOFF", 100)
  t.refused("'backoff'", "QUEUE.PUSH", "q", "a", "BACKOFF", 100, 99)
  t.refused("'backoff'", "QUEUE.PUSH", "q", "a", "BACKOFF", 1, 2, 3)
end)

test("a batch is in the order of single pops", function(t)
  t.equal(call("QUEUE.POP", "q", 100, "COUNT", 2), false)
  local a, b, c = call("QUEUE.PUSH", "q", "a"), call("QUEUE.PUSH", "q", "b"), call("QUEUE.PUSH", "q", "c", "PRIORITY", 1)
  t.equal(call("QUEUE.POP", "q", 100, "COUNT", 2), {{c, "c", 1}, {a, "a", 1}})
  t.equal(call("QUEUE.POP", "q", 200, "COUNT", 2), {{b, "b", 1}})
  local waiter = t.start("QUEUE.POP", "q", 100, "COUNT", 5, "WAIT", 1000)
  t.advance(100)
  t.equal(waiter.reply(), {{c, "c", 2}, {a, "a", 2}})
end)

test("a dead job shows its reason, and can be retried with all its attempts", function(t)
  local id = call("QUEUE.PUSH", "q", "a", "ATTEMPTS", 2, "BACKOFF", 10, 1000)
  for round = 0, 2, 2 do
    t.equal(call("QUEUE.POP", "q", 100), {id, "a", round + 1})
    t.equal(call("QUEUE.NACK", "q", id, round + 1, "REASON", "early"), 1)
    t.advance(10)
    t.equal(call("QUEUE.POP", "q", 100), {id, "a", round + 2})
    t.equal(call("QUEUE.RETRY", "q", id), 0, "it is not dead")
    t.equal(call("QUEUE.NACK", "q", id, round + 2, "REASON", "late" .. round), 1)
    t.equal(call("QUEUE.DEAD", "q", 9), {{id, "a", round + 2, "late" .. round}})
    t.equal(call("QUEUE.RETRY", "q", id), 1)
    t.equal(call("QUEUE.LEN", "q"), {1, 0, 0, 0})
  end
  call("QUEUE.ACK", "q", id)
  t.equal({call("EXISTS", "q"), call("QUEUE.RETRY", "q", id)}, {0, 0})
end)
