local meta = {}
local function vector(x, y) return setmetatable({x, y}, meta) end
meta.__add = function(a, b) return vector(a[1] + b[1], a[2] + b[2]) end
meta.__mul = function(a, k) return vector(a[1] * k, a[2] * k) end
meta.__index = function(v, name) return name == "length" and math.sqrt(v[1] ^ 2 + v[2] ^ 2) or nil end
local at, speed, total = vector(0, 0), vector(3, 4), 0
for _ = 1, 15000 do
  at = at + speed * 0.5
  total = total + at.length
end
return math.floor(total)
