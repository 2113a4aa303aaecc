redis.register_command{
  name = "id.next",
  summary = "Get an ID, and write nothing",
  flags = {"no-writes"},
  args = {},
  callback = function() return redis.next_id() end,
}
