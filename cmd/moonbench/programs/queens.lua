local n, cols, found = 8, {}, 0
local function safe(row, col)
  for r = 1, row - 1 do
    local c = cols[r]
    if c == col or c - r == col - row or c + r == col + row then return false end
  end
  return true
end
local function place(row)
  if row > n then found = found + 1 return end
  for col = 1, n do
    if safe(row, col) then cols[row] = col place(row + 1) end
  end
end
for _ = 1, 3 do place(1) end
return found
