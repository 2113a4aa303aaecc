local inside = 0
for row = 0, 79 do
  for column = 0, 79 do
    local cx, cy, x, y, steps = column / 40 - 1.5, row / 40 - 1, 0, 0, 0
    while steps < 50 and x * x + y * y < 4 do
      x, y = x * x - y * y + cx, 2 * x * y + cy
      steps = steps + 1
    end
    if steps == 50 then inside = inside + 1 end
  end
end
return inside
