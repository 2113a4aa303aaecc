-- A job queue with delays, priorities, redelivery and dead jobs.
--
-- A queue is one sorted set. Every score is 0, so the members sort by their bytes,
-- and a prefix divides them into sections. Numbers are 8 bytes, big-endian, so that
-- they sort too. Each job has three members:
--
--   JOB id "1" deliveries attempts place    its state
--   JOB id "2" payload
--   and its place, which is one of:
--   READY rank id                           the first of these is the next to go out
--   DELAYED time rank id                    ready at that time
--   HELD time rank id                       with a worker, and ready again at that time
--   FINAL time rank id                      on its last attempt, and dead from that time
--
-- QUEUE.POP moves places whose time has come to READY, and leaves the state as it is.

local common = require("lib.common")

local READY, DELAYED, HELD, FINAL, JOB = "\0Q1", "\0Q2", "\0Q3", "\0Q4", "\0Q5"
local STATE, PAYLOAD = "1", "2"
local TIMED = {DELAYED, HELD}

redis.spare{type = "zset", starts_with = "\0Q"}

local MAX_PRIORITY = 2 ^ 52 -- A job's rank is this less its priority.
local MAX_MOVES = 10000 -- From one section in one call, so that no backlog makes a call slow.
local FOR_EVER = 2 ^ 60

local function bytes(number)
  return struct.pack(">I8", number)
end

-- A ticket is the rank and id with which every place ends.
local function ticket_of(place)
  return string.sub(place, -16)
end

local function id_of(place)
  return (struct.unpack(">I8", place, #place - 7))
end

local function time_of(place)
  return (struct.unpack(">I8", place, #READY + 1))
end

local function place_after(delay, ticket)
  return delay > 0 and DELAYED .. bytes(redis.now() + delay) .. ticket or READY .. ticket
end

-- Returns the first member, or nil if there is no queue.
local function first_member(key)
  local member = redis.call("ZRANGE", key, 0, 0)[1]
  if member and not string.find(member, "^%zQ[1-4]") then
    common.wrong_type("a queue")
  end
  return member
end

-- Returns the bounds of the members of a section whose time, or id, is from `low` to `high`.
local function between(section, low, high)
  return "[" .. section .. bytes(low), "(" .. section .. bytes(high + 1)
end

local function members(key, section, low, high, count)
  local from, to = between(section, low, high)
  return redis.call("ZRANGE", key, from, to, "BYLEX", "LIMIT", 0, count)
end

-- Returns a job, with its payload if that is wanted, or nil.
local function find(key, id, with_payload)
  local found = members(key, JOB, id, id, with_payload and 2 or 1)
  local state = found[1]
  if not state or string.sub(state, 1, #JOB) ~= JOB then
    first_member(key) -- Refuses a sorted set that is no queue.
    return nil
  end
  local body = #JOB + 8 + #STATE + 1
  local deliveries, attempts, place_at = struct.unpack(">I8I8", state, body)
  return {
    id = id, deliveries = deliveries, attempts = attempts, place = string.sub(state, place_at),
    payload = with_payload and string.sub(found[2], body), state = state,
  }
end

local function state_of(id, deliveries, attempts, place)
  return JOB .. bytes(id) .. STATE .. struct.pack(">I8I8", deliveries, attempts) .. place
end

local function move(key, job, place)
  redis.call("ZREM", key, job.state, job.place, READY .. ticket_of(job.place))
  redis.call("ZADD", key, 0, state_of(job.id, job.deliveries, job.attempts, place), 0, place)
end

local function hold(key, job, visibility)
  local section = job.deliveries < job.attempts and HELD or FINAL
  move(key, job, section .. bytes(redis.now() + visibility) .. ticket_of(job.place))
end

-- Returns the job, if that delivery still holds it.
local function find_held(key, id, deliveries)
  local job = find(key, id)
  local section = job and job.deliveries == deliveries and string.sub(job.place, 1, #HELD)
  return (section == HELD or section == FINAL) and time_of(job.place) > redis.now() and job
end

-- Makes ready the jobs whose time has come, and tells whether there were any.
local function move_due(key, now)
  local moved = false
  for _, section in ipairs(TIMED) do
    local places = members(key, section, 0, now, MAX_MOVES)
    for i = 1, #places do
      redis.call("ZADD", key, 0, READY .. ticket_of(places[i]))
    end
    if #places > 0 then
      redis.call("ZREMRANGEBYLEX", key, "[" .. section, "[" .. places[#places])
      moved = true
    end
  end
  return moved
end

-- Returns the milliseconds until the next job's time comes, or nil if none will.
local function next_due(key, now)
  local soonest
  for _, section in ipairs(TIMED) do
    local place = members(key, section, now, FOR_EVER, 1)[1]
    if place then
      soonest = math.min(time_of(place) - now, soonest or FOR_EVER)
    end
  end
  return soonest
end

local id_arg = {name = "id", type = "integer", min = 0}
local deliveries_arg = {name = "deliveries", type = "integer", min = 0}
local delay_arg = {name = "delay", type = "integer", token = "DELAY", default = 0, min = 0}
local visibility_arg = common.duration("visibility")

redis.register_command{
  name = "queue.push",
  summary = "Add a job, and get its id",
  args = {
    common.key, {name = "payload"}, delay_arg,
    {name = "priority", type = "integer", token = "PRIORITY", default = 0, min = -MAX_PRIORITY, max = MAX_PRIORITY},
    common.positive("attempts", 25),
  },
  callback = function(key, payload, delay, priority, attempts)
    first_member(key) -- Refuses a sorted set that is no queue.
    local id = redis.next_id()
    local place = place_after(delay, bytes(MAX_PRIORITY - priority) .. bytes(id))
    redis.call("ZADD", key, 0, place, 0, state_of(id, 0, attempts, place), 0, JOB .. bytes(id) .. PAYLOAD .. payload)
    return id
  end,
}

redis.register_command{
  name = "queue.pop",
  summary = "Take the next job, which comes back unless it is acknowledged in time",
  args = {common.key, visibility_arg, common.wait},
  flags = {"allow-oom"},
  callback = function(key, visibility, wait)
    local now, first = redis.now(), first_member(key)
    if first and move_due(key, now) then
      first = first_member(key)
    end
    if first and string.sub(first, 1, #READY) == READY then
      local job = find(key, id_of(first), true)
      job.deliveries = job.deliveries + 1
      hold(key, job, visibility)
      return {job.id, job.payload, job.deliveries}
    elseif wait > 0 then
      return redis.block{keys = {key}, timeout = wait, retry = first and next_due(key, now)}
    end
  end,
}

redis.register_command{
  name = "queue.ack",
  summary = "Remove a job",
  args = {common.key, id_arg},
  flags = {"allow-oom"},
  callback = function(key, id)
    local job = find(key, id)
    if not job then
      return 0
    end
    redis.call("ZREM", key, job.place, READY .. ticket_of(job.place))
    redis.call("ZREMRANGEBYLEX", key, between(JOB, id, id))
    return 1
  end,
}

redis.register_command{
  name = "queue.extend",
  summary = "Hold a job for visibility milliseconds from now, if this delivery still holds it",
  args = {common.key, id_arg, deliveries_arg, visibility_arg},
  flags = {"allow-oom"},
  callback = function(key, id, deliveries, visibility)
    local job = find_held(key, id, deliveries)
    if not job then
      return 0
    end
    hold(key, job, visibility)
    return 1
  end,
}

redis.register_command{
  name = "queue.nack",
  summary = "Give a job back, if this delivery still holds it",
  args = {common.key, id_arg, deliveries_arg, delay_arg},
  flags = {"allow-oom"},
  callback = function(key, id, deliveries, delay)
    local job = find_held(key, id, deliveries)
    if not job then
      return 0
    elseif job.deliveries < job.attempts then
      move(key, job, place_after(delay, ticket_of(job.place)))
    else
      hold(key, job, 0) -- Its last attempt ends now.
    end
    return 1
  end,
}

redis.register_command{
  name = "queue.len",
  summary = "Count the jobs that are ready, delayed, held and dead",
  args = {common.key},
  flags = {"no-writes"},
  callback = function(key)
    if not first_member(key) then
      return {0, 0, 0, 0}
    end
    local function count(section, low, high)
      return redis.call("ZLEXCOUNT", key, between(section, low, high))
    end
    local now = redis.now()
    return {
      count(READY, 0, FOR_EVER) + count(DELAYED, 0, now) + count(HELD, 0, now),
      count(DELAYED, now + 1, FOR_EVER),
      count(HELD, now + 1, FOR_EVER) + count(FINAL, now + 1, FOR_EVER),
      count(FINAL, 0, now),
    }
  end,
}

redis.register_command{
  name = "queue.dead",
  summary = "List up to count dead jobs, in the order in which they died",
  args = {common.key, {name = "count", type = "integer", min = 0}},
  flags = {"no-writes"},
  callback = function(key, count)
    first_member(key) -- Refuses a sorted set that is no queue.
    local jobs = {}
    for i, place in ipairs(members(key, FINAL, 0, redis.now(), count)) do
      local job = find(key, id_of(place), true)
      jobs[i] = {job.id, job.payload, job.deliveries}
    end
    return jobs
  end,
}
