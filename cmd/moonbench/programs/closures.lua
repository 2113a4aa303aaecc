local function map(list, f)
  local out = {}
  for i, v in ipairs(list) do out[i] = f(v) end
  return out
end
local function counter(step)
  local n = 0
  return function(v) n = n + step return v + n end
end
local list, total = {}, 0
for i = 1, 20 do list[i] = i end
for round = 1, 5000 do total = total + map(list, counter(round % 3))[20] end
return total
