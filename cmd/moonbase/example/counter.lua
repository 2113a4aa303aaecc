redis.register_command{
  name = "counter.add",
  summary = "Add to a counter, up to a ceiling",
  args = {
    {name = "key", type = "key"},
    {name = "amount", type = "integer", min = 1},
    {name = "max", type = "integer", token = "MAX", default = 100},
  },
  callback = function(key, amount, max)
    local total = redis.call("INCRBY", key, amount)
    if total > max then
      return redis.error_reply("FULL the counter would pass " .. max) -- Undoes the INCRBY.
    end
    return total
  end,
}
