-- Bloom filters, with the commands of RedisBloom.
--
-- A filter is one string: a header, then layers of bits. A layer has one slice for
-- each hash, and an item sets one bit in each slice. A slice is half full when the
-- layer reaches its capacity, so each hash halves the layer's error rate. A full
-- filter gains a larger layer with one more hash, and so the rates of all the layers
-- add up to less than twice that of the first.

local common = require("lib.common")

-- Items, then the first layer's capacity and hashes, then the expansion (0: never grow).
local HEADER = common.record("a Bloom filter", "\0BF1", ">I8I4BI2")
local ITEMS_BIT = 4 * 8 -- Where the count of items starts.

local BITS_PER_ITEM = 1.4427 -- In a slice: just over 1 / ln 2.
local MAX_HASHES, MAX_LAYERS, MAX_BITS = 64, 1000, 2 ^ 32
local ERROR_RATE, CAPACITY, EXPANSION = 0.01, 100, 2 -- For a filter that was not reserved.

-- Describes one more layer. `filter.bits` and `filter.capacity` cover all the layers.
local function append_layer(filter, capacity, hashes)
  local layer = {start = filter.bits, slice = math.ceil(capacity * BITS_PER_ITEM + 0.5), hashes = hashes, capacity = capacity}
  filter[#filter + 1] = layer
  filter.bits, filter.capacity = filter.bits + layer.slice * hashes, filter.capacity + capacity
end

local function append_next_layer(filter)
  local last = filter[#filter]
  append_layer(filter, last.capacity * filter.expansion, math.min(last.hashes + 1, MAX_HASHES))
end

-- Returns a filter, which is also the list of its layers, from its header's values.
local function describe(key, items, capacity, hashes, expansion)
  local filter = {key = key, items = items, expansion = expansion, bits = HEADER.size * 8, capacity = 0}
  append_layer(filter, capacity, hashes)
  while filter.capacity < items and #filter < MAX_LAYERS do
    append_next_layer(filter)
  end
  return filter
end

-- Returns the filter at key, or nil.
local function open(key)
  local header = redis.call("GETRANGE", key, 0, HEADER.size - 1)
  if header ~= "" or redis.call("EXISTS", key) == 1 then
    return describe(key, HEADER.unpack(header))
  end
end

-- Makes the string long enough for all the layers, if a string can be that long.
local function allocate(filter)
  return filter.bits <= MAX_BITS and redis.pcall("SETBIT", filter.key, filter.bits - 1, 0) == 0
end

local function create(key, error_rate, capacity, expansion)
  local first_rate = math.min(error_rate, 0.25) / (expansion > 0 and 2 or 1)
  local hashes = math.min(math.ceil(-math.log(first_rate) / math.log(2)), MAX_HASHES)
  local filter = describe(key, 0, capacity, hashes, expansion)
  redis.call("SET", key, HEADER.pack(0, capacity, hashes, expansion))
  if not allocate(filter) then
    error(redis.error_reply("ERR Insufficient memory to create filter"))
  end
  return filter
end

-- Returns the item's bit in the nth slice of a layer, counted from 0.
local function bit_of(layer, item, n)
  return layer.start + n * layer.slice + redis.hash(item, n) % layer.slice
end

local function contains(filter, item)
  for i = #filter, 1, -1 do
    local layer, n = filter[i], 0
    while redis.call("GETBIT", filter.key, bit_of(layer, item, n)) == 1 do
      n = n + 1
      if n == layer.hashes then
        return true
      end
    end
  end
  return false
end

-- Returns whether the item is new, or an error reply if there is no room for it.
local function add(filter, item)
  if contains(filter, item) then
    return false
  elseif filter.items == filter.capacity then
    if filter.expansion == 0 then
      return redis.error_reply("ERR non scaling filter is full")
    end
    append_next_layer(filter)
    if #filter > MAX_LAYERS or not allocate(filter) then
      return redis.error_reply("ERR problem inserting into filter")
    end
  end

  filter.items = filter.items + 1
  local layer, words = filter[#filter], {"SET", "i64", ITEMS_BIT, filter.items}
  for n = 0, layer.hashes - 1 do
    local at = #words
    words[at + 1], words[at + 2], words[at + 3], words[at + 4] = "SET", "u1", bit_of(layer, item, n), 1
  end
  redis.call("BITFIELD", filter.key, unpack(words))
  return true
end

-- Sends the booleans in a reply as booleans, which RESP2 clients get as 1 and 0.
local function with_booleans(reply)
  redis.setresp(3)
  return reply
end

-- Stops at the first item that does not fit, and keeps those before it.
local function add_all(filter, items)
  local replies = {}
  for i, item in ipairs(items) do
    replies[i] = add(filter, item)
    if type(replies[i]) == "table" then
      break
    end
  end
  return with_booleans(replies)
end

local function check_error_rate(error_rate)
  if error_rate <= 0 or error_rate >= 1 then
    error(redis.error_reply("ERR argument 'error-rate' is out of range: the error rate must be above 0 and below 1"))
  end
end

local item_arg = {name = "item"}
local items_arg = {name = "item", multiple = true}
local expansion_arg = {name = "expansion", type = "integer", token = "EXPANSION", min = 0, max = 32768}
local nonscaling_arg = {name = "nonscaling", type = "pure-token"}

redis.register_command{
  name = "bf.reserve",
  summary = "Create a Bloom filter with an error rate and a first capacity",
  args = {
    common.key,
    {name = "error-rate", type = "double"},
    {name = "capacity", type = "integer", min = 1, max = 2 ^ 30},
    expansion_arg, nonscaling_arg,
  },
  callback = function(key, error_rate, capacity, expansion, nonscaling)
    check_error_rate(error_rate)
    if nonscaling and expansion and expansion > 0 then
      return redis.error_reply("ERR Nonscaling filters cannot expand")
    elseif open(key) then
      return redis.error_reply("ERR item exists")
    end
    create(key, error_rate, capacity, nonscaling and 0 or expansion or EXPANSION)
    return redis.status_reply("OK")
  end,
}

redis.register_command{
  name = "bf.add",
  summary = "Add an item to a Bloom filter, and tell whether it is new",
  args = {common.key, item_arg},
  callback = function(key, item)
    return with_booleans(add(open(key) or create(key, ERROR_RATE, CAPACITY, EXPANSION), item))
  end,
}

redis.register_command{
  name = "bf.madd",
  summary = "Add items to a Bloom filter, and tell whether each is new",
  args = {common.key, items_arg},
  callback = function(key, items)
    return add_all(open(key) or create(key, ERROR_RATE, CAPACITY, EXPANSION), items)
  end,
}

redis.register_command{
  name = "bf.insert",
  summary = "Add items to a Bloom filter, which is created with these settings if need be",
  args = {
    common.key,
    {name = "capacity", type = "integer", token = "CAPACITY", default = CAPACITY, min = 1, max = 2 ^ 30},
    {name = "error-rate", type = "double", token = "ERROR", default = ERROR_RATE},
    expansion_arg,
    {name = "nocreate", type = "pure-token"},
    nonscaling_arg,
    {name = "item", token = "ITEMS", multiple = true, optional = false},
  },
  callback = function(key, capacity, error_rate, expansion, nocreate, nonscaling, items)
    check_error_rate(error_rate)
    local filter = open(key)
    if not filter and nocreate then
      return redis.error_reply("ERR not found")
    end
    return add_all(filter or create(key, error_rate, capacity, nonscaling and 0 or expansion or EXPANSION), items)
  end,
}

redis.register_command{
  name = "bf.exists",
  summary = "Tell whether an item may be in a Bloom filter",
  args = {common.key, item_arg},
  flags = {"no-writes"},
  callback = function(key, item)
    return with_booleans(contains(open(key) or {}, item))
  end,
}

redis.register_command{
  name = "bf.mexists",
  summary = "Tell whether each item may be in a Bloom filter",
  args = {common.key, items_arg},
  flags = {"no-writes"},
  callback = function(key, items)
    local filter, replies = open(key) or {}, {}
    for i, item in ipairs(items) do
      replies[i] = contains(filter, item)
    end
    return with_booleans(replies)
  end,
}

redis.register_command{
  name = "bf.card",
  summary = "Count the items that were new to a Bloom filter",
  args = {common.key},
  flags = {"no-writes"},
  callback = function(key)
    local filter = open(key)
    return filter and filter.items or 0
  end,
}

local FIELDS = {"CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION"}
local LABELS = {"Capacity", "Size", "Number of filters", "Number of items inserted", "Expansion rate"}

redis.register_command{
  name = "bf.info",
  summary = "Describe a Bloom filter",
  args = {common.key, {name = "field", optional = true, choices = FIELDS}},
  flags = {"no-writes"},
  callback = function(key, field)
    local filter = open(key)
    if not filter then
      return redis.error_reply("ERR not found")
    end
    local values = {filter.capacity, math.ceil(filter.bits / 8), #filter, filter.items, filter.expansion > 0 and filter.expansion}
    local map, list = {}, {}
    for i, name in ipairs(FIELDS) do
      if name == field or not field then
        local label = redis.status_reply(LABELS[i])
        map[label], list[#list + 1], list[#list + 2] = values[i], label, values[i]
      end
    end
    if redis.client_protocol() == 3 then
      return {map = map}
    end
    return field and {list[2]} or list
  end,
}
