local call = redis.call

test("a sale stops at its stock and at each buyer's limit", function(t)
  t.equal(call("STOCK.LEFT", "k"), 0)
  t.refused("SOLDOUT", "STOCK.BUY", "k", "a")
  t.equal(call("STOCK.REFUND", "k", "a"), 0)
  t.equal(call("DBSIZE"), 0)

  t.equal(call("STOCK.SET", "k", 5), {ok = "OK"})
  t.equal(call("STOCK.BUY", "k", "a"), 4)
  t.refused("LIMIT", "STOCK.BUY", "k", "a")
  t.refused("LIMIT", "STOCK.BUY", "k", "b", "QUANTITY", 2)
  t.equal(call("STOCK.BUY", "k", "a", "QUANTITY", 2, "LIMIT", 3), 2)
  t.refused("SOLDOUT", "STOCK.BUY", "k", "b", "QUANTITY", 3, "LIMIT", 3)
  t.equal(call("STOCK.REFUND", "k", "a"), 3)
  t.equal(call("STOCK.REFUND", "k", "a"), 0)
  t.equal(call("STOCK.LEFT", "k"), 5)
  t.equal(call("PTTL", "k"), -1)
end)

test("a new sale has no buyers, whatever they were called", function(t)
  for _ = 1, 2 do
    call("STOCK.SET", "k", 2 ^ 53)
    for n, buyer in ipairs{"", "stock:left", "LIMIT", "a\0b"} do
      t.equal(call("STOCK.BUY", "k", buyer), 2 ^ 53 - n)
    end
  end
end)
