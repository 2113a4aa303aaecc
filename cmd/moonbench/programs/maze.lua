local side, total = 120, 0
local function neighbours(cell)
  local moves, i = {cell - side, cell + side, cell % side > 0 and cell - 1 or -1, cell % side < side - 1 and cell + 1 or -1}, 0
  return function()
    i = i + 1
    return moves[i]
  end
end
local distance, queue, head, tail = {[0] = 0}, {0}, 1, 1
while head <= tail do
  local cell = queue[head]
  queue[head], head = nil, head + 1
  for other in neighbours(cell) do
    if other >= 0 and other < side * side and other * 7919 % 23 > 2 and not distance[other] then
      tail = tail + 1
      distance[other], queue[tail] = distance[cell] + 1, other
      total = total + distance[other]
    end
  end
end
return total
