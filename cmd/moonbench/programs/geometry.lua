local sin, cos, sqrt = math.sin, math.cos, math.sqrt
local total = 0
for i = 1, 20000 do
  local angle = i / 1000
  total = total + sqrt(sin(angle) ^ 2 + cos(angle * 2) ^ 2) + math.log(i) * math.exp(-angle) + i ^ 0.3
end
return math.floor(total)
