local alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local text, out = ("The quick brown fox. "):rep(1500), {}
for i = 1, #text, 3 do
  local a, b, c = string.byte(text, i, i + 2)
  local n, group = a * 65536 + b * 256 + c, ""
  for _ = 1, 4 do
    group = string.sub(alphabet, n % 64 + 1, n % 64 + 1) .. group
    n = math.floor(n / 64)
  end
  out[#out + 1] = group
end
return table.concat(out):sub(-12)
