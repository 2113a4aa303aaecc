-- Commands that run the Lua in their argument, so that a test shows the code that it is about.

local function register(name, flags)
  redis.register_command{
    name = name,
    args = {{name = "code"}},
    flags = flags,
    callback = function(code)
      return assert(loadstring(code))()
    end,
  }
end

register("run")
register("run.keep", {"keep-on-error"})

local function register_take(name, ordered)
  redis.register_command{
    name = name,
    args = {{name = "key", type = "key"}, {name = "amount", type = "integer"}, {name = "timeout", type = "integer"}},
    callback = function(key, amount, timeout)
      local left = redis.call("DECRBY", key, amount)
      return left >= 0 and left or redis.block{keys = {key}, timeout = timeout, ordered = ordered, on_timeout = "late"}
    end,
  }
end

register_take("take")
register_take("take.ordered", true)
register_take("take.other", true)

redis.register_trigger{
  name = "guard",
  prefix = "guarded:",
  after = function()
    redis.call("RATELIMIT.FIXED", "refusals", 100, 1000)
    redis.call("BLPOP", "never", 0)
    return redis.error_reply("REFUSED by the trigger")
  end,
}
