-- Verification codes, such as those sent by text message.
-- The key is the string "code:<issued today>:<day's end>:<code's end>:<guesses left>:<code>".
-- It expires once both the day and the code have ended.

local common = require("lib.common")

local DAY = 24 * 60 * 60 * 1000
local GUESSES = 5

local function read(key)
  local stored = redis.call("GET", key) or "code:0:0:0:0:"
  local issued, day_end, code_end, guesses, code = string.match(stored, "^code:(%d+):(%d+):(%d+):(%d):(%d*)$")
  if not issued then
    common.wrong_type("a verification code")
  end
  return tonumber(issued), tonumber(day_end), tonumber(code_end), tonumber(guesses), code
end

local function write(key, issued, day_end, code_end, guesses, code)
  local stored = string.format("code:%d:%d:%d:%d:%s", issued, day_end, code_end, guesses, code)
  redis.call("SET", key, stored, "PXAT", math.max(day_end, code_end))
end

redis.register_command{
  name = "code.issue",
  summary = "Make a random code, which replaces the last",
  args = {
    common.key,
    {name = "digits", type = "integer", token = "DIGITS", default = 6, min = 1, max = 64},
    common.duration("ttl", 120000),
    common.positive("perday", 3),
  },
  callback = function(key, digits, ttl, per_day)
    local now = redis.now()
    local issued, day_end = read(key)
    if now >= day_end then
      issued, day_end = 0, now + DAY
    elseif issued >= per_day then
      return redis.error_reply(string.format("LIMIT no more codes for %d ms", day_end - now))
    end

    local code = ""
    for _ = 1, digits do
      code = code .. redis.random_below(10)
    end
    write(key, issued + 1, day_end, now + ttl, GUESSES, code)
    return code
  end,
}

redis.register_command{
  name = "code.verify",
  summary = "Check a code, which works only once",
  args = {common.key, {name = "code"}},
  flags = {"allow-oom"},
  callback = function(key, guess)
    local issued, day_end, code_end, guesses, code = read(key)
    if redis.now() >= code_end then
      return 0
    elseif guess == code or guesses == 1 then
      write(key, issued, day_end, 0, 0, "") -- The code is gone, and the day's count stays.
    else
      write(key, issued, day_end, code_end, guesses - 1, code)
    end
    return guess == code and 1 or 0
  end,
}
