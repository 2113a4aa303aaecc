-- Semaphores with leases.
-- A semaphore is a sorted set of "permit:<owner>", scored by the time at which that
-- owner's lease lapses. The key expires with the last lease.

local common = require("lib.common")

local PREFIX = "permit:"

redis.spare{type = "zset", starts_with = PREFIX}

-- Returns the end of the nth longest lease and its member, or 0 if there are fewer.
local function longest_lease(key, n)
  local found = redis.call("ZRANGE", key, -n, -n, "WITHSCORES")
  if not found[1] then
    return 0
  elseif string.sub(found[1], 1, #PREFIX) ~= PREFIX then
    common.wrong_type("a semaphore")
  end
  return tonumber(found[2]), found[1]
end

local function holds(key, member, now)
  return (tonumber(redis.call("ZSCORE", key, member)) or 0) > now
end

local owner_arg = {name = "owner"}

redis.register_command{
  name = "semaphore.acquire",
  summary = "Take or renew one of so many permits, for ttl milliseconds",
  args = {common.key, owner_arg, common.limit("permits"), common.duration("ttl"), common.wait},
  callback = function(key, owner, permits, ttl, wait)
    local now, member = redis.now(), PREFIX .. owner
    local last_end, last_member = longest_lease(key, 1)
    if permits == 0 then
      return 0
    elseif last_member then
      -- All permits are taken for as long as that many leases last.
      local full_for = longest_lease(key, permits) - now
      if full_for > 0 and not holds(key, member, now) then
        return wait > 0 and redis.block{keys = {key}, timeout = wait, retry = full_for, on_timeout = 0, ordered = true} or 0
      end
      redis.call("ZREMRANGEBYSCORE", key, "-inf", now)
    end

    redis.call("ZADD", key, now + ttl, member)
    if now + ttl > last_end then
      redis.call("PEXPIRE", key, ttl)
    elseif member == last_member then
      redis.call("PEXPIREAT", key, (longest_lease(key, 1)))
    end
    return 1
  end,
}

redis.register_command{
  name = "semaphore.release",
  summary = "Give a permit back, if this owner holds one",
  args = {common.key, owner_arg},
  flags = {"allow-oom"},
  callback = function(key, owner)
    local member = PREFIX .. owner
    local _, last_member = longest_lease(key, 1)
    if not holds(key, member, redis.now()) then
      return 0
    end
    redis.call("ZREM", key, member)
    if member == last_member then
      redis.call("PEXPIREAT", key, (longest_lease(key, 1)))
    end
    return 1
  end,
}
