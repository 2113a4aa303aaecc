local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + select(i, ...) end
  return total
end
local function logged(f) return function(...) return f(...) end end
local add, total = logged(sum), 0
for i = 1, 20000 do total = total + add(i, 2, unpack({3, 4})) end
return total
