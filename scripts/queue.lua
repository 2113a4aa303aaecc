-- A job queue with delays, priorities, unique names, redelivery with back-off, and dead jobs.
--
-- A queue is one sorted set. Every score is 0, so the members sort by their bytes,
-- and a prefix divides them into sections. Numbers are 8 bytes, big-endian, so that
-- they sort too. Each job has these members:
--
--   JOB id "1" deliveries attempts place [options]    its state
--   JOB id "2" payload
--   JOB id "3" reason          if QUEUE.NACK has said why it died
--   NAME length name id        if it has a unique name
--
-- and its place, which is one of:
--
--   READY rank id              the first of these is the next to go out
--   DELAYED time rank id       ready at that time
--   HELD time rank id          with a worker, and ready again at that time
--   BACKOFF time rank id       with a worker until that time; a DELAYED member says when its back-off ends
--   FINAL time rank id         on its last attempt, and dead from that time
--
-- QUEUE.POP moves places whose time has come to READY, and leaves the state as it is.

local common = require("lib.common")

local READY, DELAYED, HELD, FINAL, JOB, BACKOFF, NAME = "\0Q1", "\0Q2", "\0Q3", "\0Q4", "\0Q5", "\0Q6", "\0Q7"
local STATE, PAYLOAD, REASON = "1", "2", "3"
local TIMED = {DELAYED, HELD}

-- A job's options: the first and the longest back-off, and its deliveries before the
-- last QUEUE.RETRY. The member for its name follows them. Most jobs have none.
local OPTIONS = ">I8I8I8"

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

local function section_of(member)
  return string.sub(member, 1, #READY)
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

-- Returns a job, or nil. `parts` is how many of its state, payload and reason are wanted.
local function find(key, id, parts)
  local found = members(key, JOB, id, id, parts)
  local state = found[1]
  if not state or section_of(state) ~= JOB then
    first_member(key) -- Refuses a sorted set that is no queue.
    return nil
  end
  local body = #JOB + 8 + #STATE + 1
  local deliveries, attempts, section, place_rest = struct.unpack(">I8I8c3", state, body)
  local options_at = place_rest + (section == READY and 16 or 24)
  local job = {
    id = id, deliveries = deliveries, attempts = attempts, earlier = 0, state = state, section = section,
    place = string.sub(state, place_rest - #section, options_at - 1), payload = found[2] and string.sub(found[2], body),
  }
  if options_at <= #state then
    local first_backoff, max_backoff, earlier, name_at = struct.unpack(OPTIONS, state, options_at)
    if first_backoff > 0 then
      job.first_backoff, job.max_backoff = first_backoff, max_backoff
    end
    job.earlier, job.name = earlier, name_at <= #state and string.sub(state, name_at) or nil
    job.options = string.sub(state, options_at)
  end
  if found[3] then
    job.reason = string.sub(found[3], body)
  end
  return job
end

local function pack_options(first_backoff, max_backoff, earlier, name)
  return struct.pack(OPTIONS, first_backoff or 0, max_backoff or 0, earlier) .. (name or "")
end

local function state_of(id, deliveries, attempts, place, options)
  return JOB .. struct.pack(">I8c1I8I8", id, STATE, deliveries, attempts) .. place .. (options or "")
end

local function has_attempts_left(job)
  return job.deliveries - job.earlier < job.attempts
end

-- Returns how long a job waits if its latest delivery fails.
local function backoff(job)
  if not job.first_backoff then
    return 0
  end
  return math.min(job.first_backoff * 2 ^ (job.deliveries - job.earlier - 1), job.max_backoff)
end

-- Returns the DELAYED member that goes with a place in BACKOFF.
local function end_of_backoff(job, place)
  return DELAYED .. bytes(time_of(place) + backoff(job)) .. ticket_of(place)
end

-- Removes a job's state and place, as `find` gave them.
local function lift(key, job)
  if job.section == READY then
    redis.call("ZREM", key, job.state, job.place)
  else -- QUEUE.POP may have made it ready since.
    redis.call("ZREM", key, job.state, job.place, READY .. ticket_of(job.place))
  end
  if job.section == BACKOFF then
    redis.call("ZREM", key, end_of_backoff(job, job.place))
  end
end

local function put(key, job, place)
  redis.call("ZADD", key, 0, state_of(job.id, job.deliveries, job.attempts, place, job.options), 0, place)
end

-- Puts a job with a worker.
local function hold(key, job, visibility)
  local section = not has_attempts_left(job) and FINAL or job.first_backoff and BACKOFF or HELD
  local place = section .. bytes(redis.now() + visibility) .. ticket_of(job.place)
  put(key, job, place)
  if section == BACKOFF then
    redis.call("ZADD", key, 0, end_of_backoff(job, place))
  end
end

-- Returns the job, if that delivery still holds it.
local function find_held(key, id, deliveries)
  local job = find(key, id, 1)
  local section = job and job.deliveries == deliveries and job.section
  return (section == HELD or section == BACKOFF or section == FINAL) and time_of(job.place) > redis.now() and job
end

local function is_dead(job)
  return job.section == FINAL and time_of(job.place) <= redis.now()
end

-- Adds the member for a job's name, which a dead job gives up. If a living job has that
-- name, it returns that job's id instead.
local function claim_name(key, member)
  local prefix = string.sub(member, 1, -9)
  local taken = members(key, prefix, 0, FOR_EVER, 1)[1]
  if taken and not is_dead(find(key, id_of(taken), 1)) then
    return id_of(taken)
  elseif taken then
    redis.call("ZREM", key, taken)
  end
  redis.call("ZADD", key, 0, member)
end

-- Makes ready the jobs whose time has come, and tells whether there were any.
local function move_due(key, now)
  local moved, later = false, bytes(now + 1)
  for _, section in ipairs(TIMED) do
    local places = redis.call("ZRANGE", key, "[" .. section, "(" .. section .. later, "BYLEX", "LIMIT", 0, MAX_MOVES)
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
local delay_arg = {name = "delay", type = "integer", token = "DELAY", min = 0}
local visibility_arg = common.duration("visibility")

redis.register_command{
  name = "queue.push",
  summary = "Add a job, and get its id",
  args = {
    common.key, {name = "payload"}, delay_arg,
    {name = "priority", type = "integer", token = "PRIORITY", default = 0, min = -MAX_PRIORITY, max = MAX_PRIORITY},
    common.positive("attempts", 25),
    {name = "name", token = "UNIQUE"},
    {name = "backoff", type = "integer", token = "BACKOFF", multiple = true, min = 1, summary = "The first wait, and the longest"},
  },
  callback = function(key, payload, delay, priority, attempts, name, waits)
    if #waits > 0 and (#waits ~= 2 or waits[1] > waits[2]) then
      return redis.error_reply("ERR argument 'backoff' (BACKOFF) takes the first wait, and the longest, which is no less")
    end
    first_member(key) -- Refuses a sorted set that is no queue.
    local id = redis.next_id()
    name = name and NAME .. bytes(#name) .. name .. bytes(id)
    local holder = name and claim_name(key, name)
    if holder then
      return holder
    end

    local place = place_after(delay or 0, bytes(MAX_PRIORITY - priority) .. bytes(id))
    local options = (name or #waits > 0) and pack_options(waits[1], waits[2], 0, name)
    redis.call("ZADD", key, 0, place, 0, state_of(id, 0, attempts, place, options), 0, JOB .. bytes(id) .. PAYLOAD .. payload)
    return id
  end,
}

-- Hands out the job at a place in READY.
local function deliver(key, place, visibility)
  local job = find(key, id_of(place), 2)
  lift(key, job)
  job.deliveries = job.deliveries + 1
  hold(key, job, visibility)
  return {job.id, job.payload, job.deliveries}
end

redis.register_command{
  name = "queue.pop",
  summary = "Take the next job, or up to count of them. Each comes back unless it is acknowledged in time",
  args = {common.key, visibility_arg, common.wait, {name = "count", type = "integer", token = "COUNT", min = 1}},
  flags = {"allow-oom"},
  callback = function(key, visibility, wait, count)
    local now, first = redis.now(), first_member(key)
    if first and move_due(key, now) then
      first = first_member(key)
    end
    if not first or section_of(first) ~= READY then
      return wait > 0 and redis.block{keys = {key}, timeout = wait, retry = first and next_due(key, now), ordered = true}
    elseif not count then
      return deliver(key, first, visibility)
    end
    local jobs = {}
    for i, place in ipairs(members(key, READY, 0, FOR_EVER, math.min(count, MAX_MOVES))) do
      jobs[i] = deliver(key, place, visibility)
    end
    return jobs
  end,
}

redis.register_command{
  name = "queue.ack",
  summary = "Remove a job",
  args = {common.key, id_arg},
  flags = {"allow-oom"},
  callback = function(key, id)
    local job = find(key, id, 1)
    if not job then
      return 0
    end
    lift(key, job)
    redis.call("ZREMRANGEBYLEX", key, between(JOB, id, id))
    if job.name then
      redis.call("ZREM", key, job.name)
    end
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
    lift(key, job)
    hold(key, job, visibility)
    return 1
  end,
}

redis.register_command{
  name = "queue.nack",
  summary = "Give a job back, if this delivery still holds it",
  args = {common.key, id_arg, deliveries_arg, delay_arg, {name = "reason", token = "REASON"}},
  flags = {"allow-oom"},
  callback = function(key, id, deliveries, delay, reason)
    local job = find_held(key, id, deliveries)
    if not job then
      return 0
    end
    lift(key, job)
    if has_attempts_left(job) then
      put(key, job, place_after(delay or backoff(job), ticket_of(job.place)))
      return 1
    end
    hold(key, job, 0) -- Its last attempt ends now.
    if reason then
      redis.call("ZADD", key, 0, JOB .. bytes(id) .. REASON .. reason)
    end
    return 1
  end,
}

redis.register_command{
  name = "queue.retry",
  summary = "Put a dead job back in the queue, with all its attempts",
  args = {common.key, id_arg},
  flags = {"allow-oom"},
  callback = function(key, id)
    local job = find(key, id, 3)
    if not job or not is_dead(job) or job.name and claim_name(key, job.name) then
      return 0
    end
    lift(key, job)
    if job.reason then
      redis.call("ZREM", key, JOB .. bytes(id) .. REASON .. job.reason)
    end
    -- Deliveries go on counting, so that a worker from before cannot pass for a new one.
    job.options = pack_options(job.first_backoff, job.max_backoff, job.deliveries, job.name)
    put(key, job, READY .. ticket_of(job.place))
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
    local held_before_backoff = count(BACKOFF, now + 1, FOR_EVER) -- These have a DELAYED member too.
    return {
      count(READY, 0, FOR_EVER) + count(DELAYED, 0, now) + count(HELD, 0, now),
      count(DELAYED, now + 1, FOR_EVER) - held_before_backoff,
      count(HELD, now + 1, FOR_EVER) + count(FINAL, now + 1, FOR_EVER) + held_before_backoff,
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
      local job = find(key, id_of(place), 3)
      jobs[i] = {job.id, job.payload, job.deliveries, job.reason}
    end
    return jobs
  end,
}
