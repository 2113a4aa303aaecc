local lengths, best = {1}, 0
local function length(n)
  if not lengths[n] then lengths[n] = 1 + length(n % 2 == 0 and n / 2 or 3 * n + 1) end
  return lengths[n]
end
for i = 1, 25000 do best = math.max(best, length(i)) end
return best
