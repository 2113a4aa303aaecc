local call = redis.call

test("a filter is made by its first item", function(t)
  t.equal({call("BF.EXISTS", "k", "a"), call("BF.MEXISTS", "k", "a", "b"), call("BF.CARD", "k")}, {0, {0, 0}, 0})
  t.refused("ERR not found", "BF.INFO", "k")
  t.refused("ERR not found", "BF.INSERT", "k", "NOCREATE", "ITEMS", "a")
  t.equal(call("BF.ADD", "k", "a"), 1)
  t.equal(call("BF.ADD", "k", "a"), 0)
  t.equal(call("BF.MADD", "k", "a", "", "b\0", ""), {0, 1, 1, 0})
  t.equal(call("BF.INSERT", "k", "CAPACITY", 5, "ITEMS", "ITEMS", "NOCREATE"), {1, 1})
  t.refused("ERR item exists", "BF.RESERVE", "k", 0.1, 10)
  call("RENAME", "k", "moved")
  t.equal(call("BF.MEXISTS", "moved", "a", "b", "b\0"), {1, 0, 1})
  t.equal(call("BF.INFO", "moved"), {
    {ok = "Capacity"}, 100, {ok = "Size"}, call("STRLEN", "moved"), {ok = "Number of filters"}, 1,
    {ok = "Number of items inserted"}, 5, {ok = "Expansion rate"}, 2,
  })
end)

test("stored filters stay readable: these bytes never change", function(t)
  call("BF.INSERT", "k", "CAPACITY", 2, "ERROR", 0.01, "ITEMS", "a", "b", "c")
  local hex = call("GET", "k"):gsub(".", function(c) return ("%02x"):format(c:byte()) end)
  t.equal(hex, "00424631" .. "0000000000000003" .. "00000002" .. "08" .. "0002" .. "c8a164a92011040040500208")
end)

test("a filter that may not grow keeps the items that fitted", function(t)
  call("BF.RESERVE", "k", 0.0001, 2, "NONSCALING")
  t.equal(call("BF.MADD", "k", "a", "b", "c", "d"), {1, 1, {err = "ERR non scaling filter is full"}})
  t.refused("ERR non scaling filter is full", "BF.ADD", "k", "c")
  t.equal(call("BF.ADD", "k", "b"), 0)
  t.equal(call("BF.INFO", "k", "expansion"), {false})
end)

test("a filter grows past its capacity, and keeps its error rate", function(t)
  local added, others = {}, {}
  for i = 1, 2000 do
    added[i], others[i] = "in:" .. i, "out:" .. i
  end
  local function count(command, items)
    local _, ones = table.concat(call(command, "k", unpack(items))):gsub("1", "")
    return ones
  end
  call("BF.RESERVE", "k", 0.02, 10, "EXPANSION", 3)
  t.equal(count("BF.MADD", added), call("BF.CARD", "k"))
  t.equal(count("BF.MEXISTS", added), #added)
  assert(count("BF.MEXISTS", others) <= 0.02 * #others)
  t.equal({call("BF.INFO", "k", "FILTERS"), call("BF.INFO", "k", "CAPACITY")}, {{6}, {3640}})
end)

test("impossible settings are refused", function(t)
  for _, rate in ipairs{0, 1, -1, "nan", "x"} do
    t.refused("'error-rate'", "BF.RESERVE", "k", rate, 10)
    t.refused("'error-rate'", "BF.INSERT", "k", "ERROR", rate, "ITEMS", "a")
  end
  t.refused("'capacity'", "BF.RESERVE", "k", 0.1, 0)
  t.refused("cannot expand", "BF.RESERVE", "k", 0.1, 10, "EXPANSION", 2, "NONSCALING")
  t.refused("Insufficient memory", "BF.RESERVE", "k", 0.001, 2 ^ 30)
  t.equal(call("DBSIZE"), 0)
  t.equal(call("BF.INSERT", "k", "ERROR", "5e-324", "CAPACITY", 1, "ITEMS", "a", "b", "a"), {1, 1, 0})
end)
