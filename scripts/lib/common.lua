-- What the standard modules share.

local common = {}

-- The largest integer that stays exact when 1 is added to it.
common.LARGEST = 2 ^ 53 - 1

common.key = {name = "key", type = "key"}
common.wait = {name = "wait", type = "integer", token = "WAIT", default = 0, min = 0}

-- Declares an integer of at least 1. With a default, it is the option of that name.
function common.positive(name, default)
  return {name = name, type = "integer", min = 1, max = common.LARGEST, token = default and name, default = default}
end

-- Declares a limit, as `positive` does. It may be 0, which refuses every call.
function common.limit(name, default)
  local arg = common.positive(name, default)
  arg.min = 0
  return arg
end

-- Declares a number of milliseconds.
common.duration = common.positive

-- Returns a time in whole units, and no more of them than a reply or an expiry can hold.
function common.round_up(time, unit)
  local units = math.ceil(time / unit)
  return units < 2 ^ 53 and units or common.LARGEST
end

-- Ends the command, whose key holds something other than `what`.
function common.wrong_type(what)
  error(redis.error_reply("WRONGTYPE the key does not hold " .. what))
end

-- Describes `what` as a string: a tag, then values packed by a `struct` layout of
-- fixed size.
function common.record(what, tag, layout)
  local record = {size = #tag + struct.size(layout)}

  function record.pack(...)
    return tag .. struct.pack(layout, ...)
  end

  -- Returns the values, or nothing if nothing is stored.
  function record.unpack(stored)
    if not stored then
      return
    elseif #stored ~= record.size or string.sub(stored, 1, #tag) ~= tag then
      common.wrong_type(what)
    end
    return struct.unpack(layout, stored, #tag + 1)
  end

  return record
end

return common
