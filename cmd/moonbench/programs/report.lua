local lines = {}
for i = 1, 8000 do
  lines[#lines + 1] = "user:" .. i .. "," .. string.format("%05d,%s", i * 7 % 1000, ("x"):rep(i % 5)):upper()
end
local size = 0
for line in table.concat(lines, "\n"):gmatch("[^\n]+") do size = size + #line:gsub(",", "; ") end
return size
