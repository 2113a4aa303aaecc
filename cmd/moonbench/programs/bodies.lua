local bodies = {}
for i = 1, 5 do bodies[i] = {x = i, y = i * i / 3, z = -i, vx = 0, vy = 0, vz = 0, mass = i / 10} end
for _ = 1, 2500 do
  for i = 1, #bodies do
    local a = bodies[i]
    for j = i + 1, #bodies do
      local b = bodies[j]
      local dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
      local d = math.sqrt(dx * dx + dy * dy + dz * dz + 0.1)
      local pull = 0.01 / (d * d * d)
      a.vx, a.vy, a.vz = a.vx - dx * b.mass * pull, a.vy - dy * b.mass * pull, a.vz - dz * b.mass * pull
      b.vx, b.vy, b.vz = b.vx + dx * a.mass * pull, b.vy + dy * a.mass * pull, b.vz + dz * a.mass * pull
    end
  end
  for _, b in ipairs(bodies) do b.x, b.y, b.z = b.x + b.vx / 100, b.y + b.vy / 100, b.z + b.vz / 100 end
end
return math.floor(bodies[1].x * 1000)
