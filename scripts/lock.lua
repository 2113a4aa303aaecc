-- Locks with a lease and a fencing token.
-- A held lock is the string "lock:<token>:<owner>", which expires with the lease.
-- A free lock has no key.

local common = require("lib.common")

redis.spare{type = "string", starts_with = "lock:"}

-- Returns the owner and the token's digits in a stored value, or nothing if there is no value.
local function holder(stored)
  if not stored then
    return
  end
  local token, owner = string.match(stored, "^lock:(%d+):(.*)")
  if not token then
    common.wrong_type("a lock")
  end
  return owner, token
end

local owner_arg = {name = "owner"}
local ttl_arg = common.duration("ttl")

redis.register_command{
  name = "lock.acquire",
  summary = "Take a lock for ttl milliseconds, and get its fencing token",
  args = {common.key, owner_arg, ttl_arg, common.wait},
  callback = function(key, owner, ttl, wait)
    local token = redis.next_id()
    local stored = redis.call("SET", key, "lock:" .. token .. ":" .. owner, "NX", "PX", ttl, "GET")
    if not stored then
      return token
    end
    local held_by, held_token = holder(stored)
    if held_by == owner then
      redis.call("PEXPIRE", key, ttl)
      return tonumber(held_token)
    elseif wait > 0 then
      return redis.block{keys = {key}, timeout = wait, ordered = true} -- Until it is released or expires.
    end
  end,
}

redis.register_command{
  name = "lock.release",
  summary = "Free a lock, if this owner holds it",
  args = {common.key, owner_arg},
  flags = {"allow-oom"},
  callback = function(key, owner)
    if holder(redis.call("GET", key)) ~= owner then
      return 0
    end
    return redis.call("DEL", key)
  end,
}

redis.register_command{
  name = "lock.extend",
  summary = "Start a fresh lease of ttl milliseconds, if this owner holds the lock",
  args = {common.key, owner_arg, ttl_arg},
  flags = {"allow-oom"},
  callback = function(key, owner, ttl)
    if holder(redis.call("GET", key)) ~= owner then
      return 0
    end
    return redis.call("PEXPIRE", key, ttl)
  end,
}

redis.register_command{
  name = "lock.info",
  summary = "Get a lock's owner, fencing token and milliseconds left",
  args = {common.key},
  flags = {"no-writes"},
  callback = function(key)
    local owner, token = holder(redis.call("GET", key))
    return owner and {owner, tonumber(token), redis.call("PTTL", key)}
  end,
}
