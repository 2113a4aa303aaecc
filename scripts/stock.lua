-- Stock for a flash sale, which is never oversold.
-- A sale is a hash: "stock:left" is the quantity left, and "buyer:<buyer>" is the
-- quantity that a buyer holds.

local common = require("lib.common")

local LEFT, BUYER = "stock:left", "buyer:"

redis.spare{type = "hash", contains = LEFT}

-- Returns the quantity left, and the quantity in a buyer's field.
local function read(key, field)
  local values = redis.call("HMGET", key, LEFT, field or BUYER)
  local left = tonumber(values[1])
  if not left and redis.call("EXISTS", key) == 1 then
    common.wrong_type("a sale")
  end
  return left or 0, tonumber(values[2]) or 0
end

local buyer_arg = {name = "buyer"}

redis.register_command{
  name = "stock.set",
  summary = "Start a new sale of a quantity, with no buyers",
  args = {common.key, {name = "quantity", type = "integer", min = 0}},
  callback = function(key, quantity)
    read(key) -- Only a sale may be replaced.
    redis.call("UNLINK", key)
    redis.call("HSET", key, LEFT, quantity)
    return redis.status_reply("OK")
  end,
}

redis.register_command{
  name = "stock.left",
  summary = "Get the quantity left",
  args = {common.key},
  flags = {"no-writes"},
  callback = function(key)
    return (read(key))
  end,
}

redis.register_command{
  name = "stock.buy",
  summary = "Take a quantity for a buyer, and get the quantity left",
  args = {common.key, buyer_arg, common.positive("quantity", 1), common.limit("limit", 1)},
  callback = function(key, buyer, quantity, limit)
    local field = BUYER .. buyer
    local left, held = read(key, field)
    if quantity > left then
      return redis.error_reply("SOLDOUT there are " .. left .. " left")
    elseif quantity > limit - held then
      return redis.error_reply("LIMIT a buyer may hold at most " .. limit)
    end
    redis.call("HSET", key, LEFT, left - quantity, field, held + quantity)
    return left - quantity
  end,
}

redis.register_command{
  name = "stock.refund",
  summary = "Put back all that a buyer holds, and get that quantity",
  args = {common.key, buyer_arg},
  flags = {"allow-oom"},
  callback = function(key, buyer)
    local field = BUYER .. buyer
    local left, held = read(key, field)
    if held > 0 then
      redis.call("HSET", key, LEFT, left + held)
      redis.call("HDEL", key, field)
    end
    return held
  end,
}
