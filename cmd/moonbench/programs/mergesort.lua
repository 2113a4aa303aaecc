local function sort(list)
  if #list < 2 then return list end
  local left, right, out = {}, {}, {}
  for i, v in ipairs(list) do
    if i <= #list / 2 then left[#left + 1] = v else right[#right + 1] = v end
  end
  left, right = sort(left), sort(right)
  local i, j = 1, 1
  while i <= #left or j <= #right do
    if j > #right or i <= #left and left[i] <= right[j] then out[#out + 1], i = left[i], i + 1 else out[#out + 1], j = right[j], j + 1 end
  end
  return out
end
local list = {}
for i = 1, 4000 do list[i] = i * 7919 % 10007 end
return sort(list)[2000]
