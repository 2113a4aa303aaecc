local function memoize(f)
  return setmetatable({}, {__index = function(known, n)
    local v = f(known, n)
    known[n] = v
    return v
  end})
end
local order = {__lt = function(a, b) return a.ways < b.ways end}
local best = setmetatable({ways = 0}, order)
for round = 1, 400 do
  local ways = memoize(function(ways, n) return n < 3 and n or (ways[n - 1] + ways[n - 2] + round) % 9973 end)
  local candidate = setmetatable({ways = ways[60]}, order)
  if best < candidate then best = candidate end
end
return best.ways
