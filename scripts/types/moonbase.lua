---@meta
-- Annotations for the Lua language server (LuaLS). The server does not load this file.

---@class moonbase.Arg
---@field name string Shown in help and in errors.
---@field summary? string
---@field type? "string"|"key"|"integer"|"double"|"pure-token" The default is "string".
---@field token? string Makes it a keyword option, in any order and letter case.
---@field optional? boolean True by itself if there is a token or a default.
---@field default? any What arrives if the argument is left out.
---@field multiple? boolean It may be repeated, and arrives as a list.
---@field min? number
---@field max? number
---@field choices? (string|number)[] The only values allowed.

---@class moonbase.Command
---@field name string
---@field summary? string
---@field args? moonbase.Arg[]
---@field flags? ("no-writes"|"allow-oom"|"allow-stale"|"keep-on-error")[]
---@field callback fun(...): any Gets one parameter for each of args, and returns the reply.

---@class moonbase.Wait
---@field keys? string[] A change or expiry of one of these runs the command again.
---@field timeout? number Milliseconds from the first run. 0, the default, is never.
---@field retry? number The most milliseconds before another run.
---@field on_timeout? any The reply at the timeout.
---@field ordered? boolean A waiter that blocks again holds up those of the same command behind it.

---@class moonbase.Spare
---@field prefix? string The start of the key's name.
---@field type? "string"|"list"|"set"|"zset"|"hash"|"stream"
---@field starts_with? string The first bytes of a string, or of the first element of a list or sorted set.
---@field contains? string A field of a hash, or a member of a set.

---@class moonbase.Trigger
---@field name string
---@field prefix string The start of the keys that it watches.
---@field events? ("write"|"delete"|"expire"|"evict")[] The default is all.
---@field spare? string[] Prefixes of the keys that it maintains, which eviction leaves alone.
---@field before? fun(key: string): any Sees the key as it was, and may only read.
---@field after fun(key: string, event: "write"|"delete"|"expire"|"evict", before: any): any An error undoes the command.

---@class moonbase.Timer
---@field name string
---@field every? integer Milliseconds. Give this or cron.
---@field cron? string Five fields, as in "0 0 * * *".
---@field timezone? string For cron, as in "Asia/Shanghai". The default is UTC.
---@field callback fun(due: integer): any Gets the scheduled time, in Unix milliseconds.

---@class moonbase.Setting
---@field name string With at least one dot.
---@field summary? string
---@field type? "string"|"integer"|"double"|"boolean" The default is "string".
---@field default? string|number|boolean
---@field min? number
---@field max? number
---@field choices? (string|number)[] The only values allowed.

---@class moonbase.API
redis = {LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3}
server = redis

---Runs a file of the modules folder once, as "lib.name" does lib/name.lua, and returns its value.
---@param name string
---@return any
function require(name) end

---@class moonbase.OS
---@field clock fun(): number Seconds of processor time.
---@field time fun(date?: table): integer On the transaction's clock, in UTC.
---@field date fun(format?: string, seconds?: integer): any On the transaction's clock, in UTC.
os = {}

---Adds a command. Call it at the top level of a module.
---@param command moonbase.Command
function redis.register_command(command) end

---Adds a trigger. Call it at the top level of a module.
---@param trigger moonbase.Trigger
function redis.register_trigger(trigger) end

---Adds a timer. Call it at the top level of a module.
---@param timer moonbase.Timer
function redis.register_timer(timer) end

---Adds a setting. Call it at the top level of a module.
---@param setting moonbase.Setting
---@return fun(): any read Gives the present value, in a callback.
function redis.register_setting(setting) end

---Keeps eviction away from the keys that match every field. Call it at the top level of a module.
---@param rule moonbase.Spare
function redis.spare(rule) end

---Runs a command, and raises its error.
---@param command string
---@param ... string|number
---@return any reply A null reply is false.
function redis.call(command, ...) end

---Runs a command, and returns its error as {err = text}.
---@param command string
---@param ... string|number
---@return any reply
function redis.pcall(command, ...) end

---Return or raise this to reply with an error, which undoes the command's writes.
---@param text string Its first word is the error's code.
---@return {err: string}
function redis.error_reply(text) end

---@param text string
---@return {ok: string}
function redis.status_reply(text) end

---Return this to undo the run, park the client, and run again later.
---@param wait moonbase.Wait
---@return userdata
---@nodiscard
function redis.block(wait) end

---How many clients of this command wait on the key, with `ordered`, ahead of this one.
---@param key string
---@return integer
function redis.waiters(key) end

---Like pcall, and undoes the writes of fn if it raises an error.
---@param fn function
---@return boolean succeeded
---@return any ... The results, or the error.
function redis.try(fn, ...) end

---Calls fn, whose writes no later error undoes.
---@param fn function
---@return any ...
function redis.keep(fn, ...) end

---The name of a key in the same slot, which DEL removes with this one even if this one is absent.
---@param key string
---@return string
function redis.companion_key(key) end

---Whether a command that adds data would be refused.
---@return boolean
function redis.over_maxmemory() end

---Undoes all of this run's writes when it ends, kept ones included, but not its reply.
function redis.discard_writes() end

---The transaction's clock, in Unix milliseconds.
---@return integer
function redis.now() end

---The transaction's clock, in Unix microseconds.
---@return integer
function redis.now_micros() end

---An integer below 2^53 and above every earlier one, also across restarts.
---@return integer
function redis.next_id() end

---Unpredictable bytes.
---@param n integer At most 1048576.
---@return string
function redis.random_bytes(n) end

---An unpredictable integer from 0 to n - 1, each as likely as any other.
---@param n integer From 1 to 2^53.
---@return integer
function redis.random_below(n) end

---A fast hash, which is not cryptographic and never changes.
---@param text string
---@param seed? integer From 0, the default, to 2^53.
---@return integer hash From 0 to 2^53 - 1.
function redis.hash(text, seed) end

---@param text string
---@return string
function redis.sha1hex(text) end

---The version of RESP that the caller speaks.
---@return 2|3
function redis.client_protocol() end

---Chooses how this run converts replies. Under 3, booleans are sent as booleans.
---@param protocol 2|3
function redis.setresp(protocol) end

---@param level integer redis.LOG_DEBUG, LOG_VERBOSE, LOG_NOTICE or LOG_WARNING.
---@param ... any
function redis.log(level, ...) end

---@class moonbase.Packer
---@field pack fun(...): string
---@field unpack fun(...): ...

---@class moonbase.Struct: moonbase.Packer
---@field size fun(layout: string): integer
struct = {}

---@class moonbase.MessagePack: moonbase.Packer
cmsgpack = {}

---@class moonbase.JSON
---@field encode fun(value: any): string
---@field decode fun(text: string): any
---@field null userdata
---@field array_mt table As its metatable, makes an empty table encode as [].
cjson = {}

---@class moonbase.Crypto
---@field sha256 fun(text: string, raw?: boolean): string In hexadecimal, unless raw.
---@field hmac fun(algorithm: "sha256"|"sha512"|"sha1", key: string, text: string, raw?: boolean): string In hexadecimal, unless raw.
---@field equal fun(a: string, b: string): boolean Takes a time that does not tell where they differ.
crypto = {}

---@type table<"encode"|"decode"|"encode_url"|"decode_url", fun(text: string): string>
base64 = {}

---@type table<"tobit"|"bnot"|"band"|"bor"|"bxor"|"lshift"|"rshift"|"arshift"|"rol"|"ror"|"bswap"|"tohex", fun(...: number): any>
bit = {}

---@class moonbase.Client
---@field blocked fun(): boolean Whether its command is still waiting.
---@field reply fun(): any Its reply, as from redis.pcall.

---@class moonbase.Subscriber
---@field messages fun(): {channel: string, message: string}[] Takes those that have come since the last call.

---@class moonbase.Tools
---@field equal fun(got: any, want: any, note?: string) Fails unless the values, or the tables' contents, are equal.
---@field refused fun(text: string, command: string, ...: string|number) Fails unless the command's error contains text.
---@field advance fun(milliseconds: number) Moves the clock.
---@field start fun(command: string, ...: string|number): moonbase.Client Calls a command that may block, on a new connection.
---@field subscribe fun(pattern: string): moonbase.Subscriber Listens as PSUBSCRIBE does, on a new connection.

---Declares a test, in a *_test.lua file.
---@param name string
---@param body fun(t: moonbase.Tools)
function test(name, body) end
