local function write(v, out)
  if type(v) == "table" then
    local keys = {}
    for k in pairs(v) do table.insert(keys, k) end
    table.sort(keys)
    table.insert(out, "{")
    for _, k in ipairs(keys) do
      table.insert(out, k .. "=")
      write(v[k], out)
    end
    table.insert(out, "}")
  else
    table.insert(out, tostring(v) .. ";")
  end
  return out
end
local size = 0
for i = 1, 1500 do
  size = size + #table.concat(write({id = i, name = "n" .. i, ok = true, tags = {"a", "b"}, at = {x = i / 4, y = 2}}, {}))
end
return size
