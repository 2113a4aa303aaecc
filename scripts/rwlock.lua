-- Locks for many readers or one writer, with leases and fencing tokens.
-- A held lock is a sorted set with two members for each holder. It expires with the last lease.
--
--   "rwlock:READ:<owner>" or "rwlock:WRITE:<owner>"   scored by the end of the lease
--   "rwlock:token:<owner>"                            scored by minus the token, and so first

local common = require("lib.common")

local PREFIX = "rwlock:"

redis.spare{type = "zset", starts_with = PREFIX}

-- `kind` is a mode, or "token".
local function member(kind, owner)
  return PREFIX .. kind .. ":" .. owner
end

local function parse(name)
  local kind, owner = string.match(name, "^rwlock:(%a+):(.*)")
  if not kind then
    common.wrong_type("a read-write lock")
  end
  return kind, owner
end

-- Returns the end and the mode of the longest lease that lasts, apart from that of `except`.
local function longest_lease(key, except)
  local last = redis.call("ZRANGE", key, 0, 1, "REV", "WITHSCORES")
  for i = 1, #last, 2 do
    local lease_end, mode, owner = tonumber(last[i + 1]), parse(last[i])
    if owner ~= except and lease_end >= redis.now() then
      return lease_end, mode
    end
  end
end

-- Returns the mode in which the owner holds the lock, and its token, or nothing.
local function holding(key, owner)
  local scores = redis.call("ZMSCORE", key, member("READ", owner), member("WRITE", owner), member("token", owner))
  if (tonumber(scores[1] or scores[2]) or 0) >= redis.now() then
    return scores[1] and "READ" or "WRITE", -tonumber(scores[3])
  end
end

local function remove(key, owner)
  redis.call("ZREM", key, member("READ", owner), member("WRITE", owner), member("token", owner))
end

-- Starts a lease. `others_end` is the end of the longest lease of anyone else, if there is one.
local function hold(key, owner, mode, token, ttl, others_end)
  local lease_end = redis.now() + ttl
  redis.call("ZADD", key, lease_end, member(mode, owner), -token, member("token", owner))
  redis.call("PEXPIREAT", key, math.max(lease_end, others_end or 0))
end

local owner_arg = {name = "owner"}
local ttl_arg = common.duration("ttl")

redis.register_command{
  name = "rwlock.acquire",
  summary = "Take a lock to read or to write for ttl milliseconds, and get its fencing token",
  args = {common.key, owner_arg, {name = "mode", choices = {"READ", "WRITE"}}, ttl_arg, common.wait},
  callback = function(key, owner, mode, ttl, wait)
    local others_end, others_mode = longest_lease(key, owner)
    local held_mode, token = holding(key, owner)
    if held_mode ~= mode then
      local conflict = others_end and (mode == "WRITE" or others_mode == "WRITE")
      if conflict or not held_mode and redis.waiters(key) > 0 then -- A newcomer passes nobody who waits.
        local retry = conflict and others_end + 1 - redis.now() or nil
        return wait > 0 and redis.block{keys = {key}, timeout = wait, retry = retry, ordered = true}
      end
      -- Each grant clears away a few lapsed leases, so that they cannot pile up.
      for _, lapsed in ipairs(redis.call("ZRANGE", key, 0, redis.now() - 1, "BYSCORE", "LIMIT", 0, 10)) do
        remove(key, select(2, parse(lapsed)))
      end
      remove(key, owner)
      token = redis.next_id()
    end
    hold(key, owner, mode, token, ttl, others_end)
    return token
  end,
}

redis.register_command{
  name = "rwlock.release",
  summary = "Give up this owner's hold on a lock",
  args = {common.key, owner_arg},
  flags = {"allow-oom"},
  callback = function(key, owner)
    local others_end = longest_lease(key, owner)
    if not holding(key, owner) then
      return 0
    elseif others_end then
      remove(key, owner)
      redis.call("PEXPIREAT", key, math.max(others_end, redis.now() + 1)) -- The present time would delete it.
    else
      redis.call("DEL", key)
    end
    return 1
  end,
}

redis.register_command{
  name = "rwlock.extend",
  summary = "Start a fresh lease of ttl milliseconds, if this owner holds the lock",
  args = {common.key, owner_arg, ttl_arg},
  flags = {"allow-oom"},
  callback = function(key, owner, ttl)
    local others_end = longest_lease(key, owner)
    local mode, token = holding(key, owner)
    if not mode then
      return 0
    end
    hold(key, owner, mode, token, ttl, others_end)
    return 1
  end,
}
