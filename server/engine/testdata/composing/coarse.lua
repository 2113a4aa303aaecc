cjson.encode_number_precision(3)
local own = require("cjson").new()
own.encode_number_precision(2)

redis.register_command{
  name = "coarse",
  args = {{name = "precision", type = "integer", optional = true}},
  callback = function(precision)
    cjson.encode_number_precision(precision)
    own.encode_number_precision(precision)
    return {cjson.encode(1234.56), own.encode(1234.56), redis.call("RUN", "return cjson.encode(1234.56)")}
  end,
}
