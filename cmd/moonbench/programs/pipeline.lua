local function range(n) return coroutine.wrap(function() for i = 1, n do coroutine.yield(i) end end) end
local function filter(source, keep)
  return coroutine.wrap(function() for v in source do if keep(v) then coroutine.yield(v) end end end)
end
local total = 0
for round = 1, 600 do
  for v in filter(range(50), function(v) return (v + round) % 3 == 0 end) do total = total + v end
end
return total
