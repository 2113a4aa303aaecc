-- Verification codes, such as those sent by text message.
-- The key is the string "code:<issued today>:<day's end>:<code's end>:<guesses left>:<code>",
-- followed by ":<time of issue>" if that is known. It expires once the day, the code and
-- the cooldown have ended.

local common = require("lib.common")

local DAY = 24 * 60 * 60 * 1000
local GUESSES = 5

local function read(key)
  local stored = redis.call("GET", key) or "code:0:0:0:0:"
  local issued, day_end, code_end, guesses, code, issued_at =
    string.match(stored, "^code:(%d+):(%d+):(%d+):(%d):(%d*):?(%d*)$")
  if not issued then
    common.wrong_type("a verification code")
  end
  return {
    issued = tonumber(issued), day_end = tonumber(day_end), issued_at = tonumber(issued_at),
    code = code, code_end = tonumber(code_end), guesses = tonumber(guesses),
  }
end

-- The further arguments are SET's, for the expiry.
local function write(key, state, ...)
  local stored = string.format("code:%d:%d:%d:%d:%s", state.issued, state.day_end, state.code_end, state.guesses, state.code)
  redis.call("SET", key, state.issued_at and stored .. ":" .. state.issued_at or stored, ...)
end

local function random_digits(count)
  local digits = ""
  while #digits < count do
    digits = digits .. string.format("%015d", redis.random_below(1e15))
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
    local now, state = redis.now(), read(key)
    if now >= state.day_end then
      state.issued, state.day_end = 0, now + DAY
    end
    local wait = cooldown > 0 and state.issued_at and state.issued_at + cooldown - now or 0
    if state.issued >= per_day then
      wait = math.max(wait, state.day_end - now)
    end
    if wait > 0 then
      return redis.error_reply("LIMIT no more codes for " .. wait .. " ms")
    end

    -- If the command that has called this one fails, the count stays and the new code does not.
    local expiry = math.max(state.day_end, state.code_end, now + ttl, now + cooldown)
    state.issued = state.issued + 1
    redis.keep(write, key, state, "PXAT", expiry)

    state.code, state.code_end, state.guesses, state.issued_at = random_digits(digits), now + ttl, GUESSES, now
    write(key, state, "PXAT", expiry)
    return state.code
  end,
}

redis.register_command{
  name = "code.verify",
  summary = "Check a code, which works only once",
  args = {common.key, {name = "code"}},
  flags = {"allow-oom", "keep-on-error"},
  callback = function(key, guess)
    local state = read(key)
    if redis.now() >= state.code_end then
      return 0
    end
    local right = guess == state.code
    state.guesses = state.guesses - 1
    if right or state.guesses == 0 then -- The code is gone, and the day's count stays.
      state.code, state.code_end, state.guesses = "", 0, 0
    end
    write(key, state, "KEEPTTL")
    return right and 1 or 0
  end,
}
