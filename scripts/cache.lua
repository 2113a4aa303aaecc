-- A cache in which only one caller at a time computes a missing value.
-- The value is a plain string at the key. That caller's lease is in the key's companion,
-- so a plain GET sees an ordinary miss meanwhile, and a plain DEL voids the lease.
-- Losing a lease only lets the next caller fill.

local common = require("lib.common")

redis.register_command{
  name = "cache.get",
  summary = "Get a value or, for one caller at a time, a lease to fill it",
  args = {common.key, common.duration("lease-ttl"), common.wait},
  flags = {"allow-oom"}, -- For a hit.
  callback = function(key, lease_ttl, wait)
    local value = redis.call("GET", key)
    if value then
      return {"hit", value}
    end
    local lease_key, lease = redis.companion_key(key), tostring(redis.next_id())
    if redis.over_maxmemory() and redis.call("EXISTS", lease_key) == 0 then
      return redis.error_reply("OOM command not allowed when used memory > 'maxmemory'.")
    elseif redis.call("SET", lease_key, lease, "NX", "PX", lease_ttl) then
      return {"fill", lease}
    elseif wait > 0 then
      return redis.block{keys = {key, lease_key}, timeout = wait, ordered = true}
    end
  end,
}

redis.register_command{
  name = "cache.fill",
  summary = "Store a value for ttl milliseconds, if the lease still holds",
  args = {
    common.key, {name = "lease"}, {name = "value"}, common.duration("ttl"),
    {name = "jitter", type = "double", token = "JITTER", default = 0, min = 0, max = 100},
  },
  callback = function(key, lease, value, ttl, jitter)
    local written = redis.call("GET", key)
    if redis.call("DELEX", redis.companion_key(key), "IFEQ", lease) == 0 or written then
      return 0
    elseif jitter > 0 then -- Values that were filled together then do not expire together.
      ttl = ttl + redis.random_below(math.floor(ttl * (jitter / 100)) + 1)
    end
    redis.call("SET", key, value, "PX", ttl)
    return 1
  end,
}

redis.register_command{
  name = "cache.drop",
  summary = "Delete a value, and void any lease to fill it",
  args = {common.key},
  flags = {"allow-oom"},
  callback = function(key)
    redis.call("STRLEN", key) -- Refuses a key of another type.
    return math.min(redis.call("DEL", key, redis.companion_key(key)), 1)
  end,
}
