local n, a, b, c = 70, {}, {}, {}
for i = 1, n do
  a[i], b[i] = {}, {}
  for j = 1, n do a[i][j], b[i][j] = i + j / 4, i - j / 2 end
end
for i = 1, n do
  local row, left = {}, a[i]
  for j = 1, n do
    local sum = 0
    for k = 1, n do sum = sum + left[k] * b[k][j] end
    row[j] = sum
  end
  c[i] = row
end
return math.floor(c[n][1])
