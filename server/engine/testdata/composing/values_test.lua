local function run(expression)
  return redis.call("RUN", "return " .. expression)
end

local function eval(expression)
  return redis.call("EVAL", "return " .. expression, 0)
end

test("whole numbers print exactly in modules, and as in Redis in scripts", function(t)
  for _, form in ipairs{"'' .. N", "tostring(N)", "table.concat{N}", "cjson.encode(N)", "('%s'):format(N)"} do
    t.equal(run((form:gsub("N", "2 ^ 53"))), "9007199254740992", form)
    t.equal(run((form:gsub("N", "-1893456000000001"))), "-1893456000000001", form)
    t.equal(eval((form:gsub("N", "2 ^ 53"))), "9.007199254741e+15", form)
  end
  t.equal(run("0.1 + 0.2 .. ' ' .. 2 ^ 63"), "0.3 9.2233720368548e+18")
  redis.call("RUN", "for _ = 1, 1000 do redis.call('SET', 'order:' .. redis.next_id(), 1) end")
  t.equal(redis.call("DBSIZE"), 1000)
end)

test("cjson carries doubles and empty arrays through a round trip", function(t)
  local text = "[0.30000000000000004,1234567.5,5e-324,1.7976931348623157e+308,-0,[],{},[[]],null]"
  t.equal(run("cjson.encode(cjson.decode('" .. text .. "'))"), text)
  t.equal(eval("cjson.encode(cjson.decode('[0.30000000000000004,[]]'))"), "[0.3,{}]")
  t.equal(redis.call("RUN", [[
    local emptied, keyed = cjson.decode("[1]"), cjson.decode("[]")
    emptied[1], keyed.name = nil, "x"
    return cjson.encode{emptied, keyed, setmetatable({}, cjson.array_mt)}]]), '[[],{"name":"x"},[]]')
end)

test("cjson settings last for the run, or for the module if set at its top level", function(t)
  for _ = 1, 3 do
    t.equal(redis.call("COARSE"), {"1.23e+03", "1.2e+03", "1234.56"})
    t.equal(redis.call("COARSE", 5), {"1234.6", "1234.6", "1234.56"})
    t.equal(run("cjson.encode_number_precision(1)"), 1)
    t.equal({run("cjson.encode(1234.56)"), eval("cjson.encode(1234.56)")}, {"1234.56", "1234.56"})
  end
end)

test("a table with only string keys is a map", function(t)
  t.equal(run("{left = 2, allowed = true, more = {a = {1}}}"), {"allowed", 1, "left", 2, "more", {"a", {1}}})
  t.equal(run("{ok = 'yes', double = 2, map = {}, set = {}}"), {"double", 2, "map", {}, "ok", "yes", "set", {}})
  t.equal({run("{ok = true}"), run("{ok = 'OK'}"), run("{double = 1.5}"), run("{map = {a = 1}}")}, {{"ok", 1}, {ok = "OK"}, "1.5", {"a", 1}})
  t.equal({run("{}"), run("{1, n = 1}")}, {{}, {1}})
  t.refused("NO way", "RUN", "return {err = 'NO way', code = 1}")
  t.equal({eval("{allowed = true}"), eval("{ok = 'yes', n = 1}")}, {{}, {ok = "yes"}})
end)

test("a number that is no 64-bit integer is an error, which undoes the run", function(t)
  for _, value in ipairs{"1 / 0", "{-1 / 0}", "{n = 0 / 0}", "2 ^ 63"} do
    t.refused("not a 64-bit integer", "RUN", "redis.call('SET', 'k', 1) return " .. value)
  end
  t.equal({redis.call("DBSIZE"), run("{double = 1 / 0}")}, {0, "inf"})
end)

test("modules have more libraries than scripts, on the transaction's clock", function(t)
  t.advance(1500)
  t.equal(run("{os.time(), os.date('%F %T'), require('base64') == base64, #crypto.sha256('')}"), {1893456001, "2030-01-01 00:00:01", 1, 64})
  t.equal(eval("{type(os.time), type(rawget(_G, 'crypto')), type(redis.try)}"), {"nil", "nil", "nil"})
end)

test("an error or a wait that would be lost is an error", function(t)
  t.refused("unless its result is returned", "RUN", "redis.error_reply('DENIED no') return 1")
  t.refused("unless its result is returned", "RUN", "redis.block{timeout = 1} return 1")
  t.refused("must be the whole reply", "RUN", "return {redis.block{timeout = 1}}")
  t.equal(redis.call("EVAL", "redis.error_reply('DENIED no') return 1", 0), 1)
end)

test("a test has a module's numbers and libraries", function(t)
  t.equal({"n" .. 2 ^ 53, os.time(), require("base64").encode("hi")}, {"n9007199254740992", 1893456000, "aGk="})
end)
