-- Verification codes, such as those sent by text message.
-- The key is a string of two parts, and expires once the day, the code and the cooldown have ended:
--
--   the day    "code:<issued today>:<day's end>:"
--   the code   "<code's end>:<guesses left>:<code>", and ":<time of issue>" if that is known

local common = require("lib.common")

local DAY = 24 * 60 * 60 * 1000
local GUESSES = 5

local function read(key)
  return redis.call("GET", key) or "code:0:0:0:0:"
end

local function random_digits(count)
  local digits = ""
  while #digits < count do
    digits = digits .. string.sub(1e15 + redis.random_below(1e15), 2) -- 15 digits, with leading zeros.
  end
  return string.sub(digits, 1, count)
end

redis.register_command{
  name = "code.issue",
  summary = "Make a random code, which replaces the last",
  args = {
    common.key,
    {name = "digits", type = "integer", token = "DIGITS", default = 6, min = 1, max = 64},
    common.duration("ttl", 120000),
    common.limit("perday", 3),
    {name = "cooldown", type = "integer", token = "COOLDOWN", default = 0, min = 0},
  },
  callback = function(key, digits, ttl, per_day, cooldown)
    local issued, day_end, last_code, last_end, issued_at = string.match(read(key), "^code:(%d+):(%d+):((%d+):%d:%d*:?(%d*))$")
    if not issued then
      common.wrong_type("a verification code")
    end
    local now = redis.now()
    issued, day_end, issued_at = tonumber(issued), tonumber(day_end), tonumber(issued_at)
    if now >= day_end then
      issued, day_end = 0, now + DAY
    end
    local wait = cooldown > 0 and issued_at and issued_at + cooldown - now or 0
    if issued >= per_day then
      wait = math.max(wait, day_end - now)
    end
    if wait > 0 then
      return redis.error_reply("LIMIT no more codes for " .. wait .. " ms")
    end

    -- If the command that has called this one fails, the count stays and so does the last code.
    local day, code = "code:" .. (issued + 1) .. ":" .. day_end .. ":", random_digits(digits)
    local expiry = math.max(day_end, now + ttl, now + cooldown, tonumber(last_end))
    redis.keep(redis.call, "SET", key, day .. last_code, "PXAT", expiry)
    redis.call("SET", key, day .. (now + ttl) .. ":" .. GUESSES .. ":" .. code .. ":" .. now, "KEEPTTL")
    return code
  end,
}

redis.register_command{
  name = "code.verify",
  summary = "Check a code, which works only once",
  args = {common.key, {name = "code"}},
  flags = {"allow-oom", "keep-on-error"},
  callback = function(key, guess)
    local day, code_end, guesses, code, issued_at = string.match(read(key), "^(code:%d+:%d+:)(%d+):(%d):(%d*)(:?%d*)$")
    if not day then
      common.wrong_type("a verification code")
    elseif redis.now() >= tonumber(code_end) then
      return 0
    elseif guess == code or guesses == "1" then -- The code is gone, and the day's count stays.
      redis.call("SET", key, day .. "0:0:" .. issued_at, "KEEPTTL")
    else
      redis.call("SET", key, day .. code_end .. ":" .. (guesses - 1) .. ":" .. code .. issued_at, "KEEPTTL")
    end
    return guess == code and 1 or 0
  end,
}
