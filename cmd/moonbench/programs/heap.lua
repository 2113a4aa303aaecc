local heap, size, seed, checksum = {}, 0, 1, 0
local function push(v)
  size = size + 1
  local i = size
  while i > 1 and heap[math.floor(i / 2)] > v do
    heap[i] = heap[math.floor(i / 2)]
    i = math.floor(i / 2)
  end
  heap[i] = v
end
local function pop()
  local top, v, i = heap[1], heap[size], 1
  size = size - 1
  while 2 * i <= size do
    local child = 2 * i
    if child < size and heap[child + 1] < heap[child] then child = child + 1 end
    if heap[child] >= v then break end
    heap[i], i = heap[child], child
  end
  heap[i] = v
  return top
end
for _ = 1, 8000 do
  seed = seed * 16807 % 2147483647
  push(seed)
end
while size > 0 do checksum = (checksum * 31 + pop()) % 1000003 end
return checksum
