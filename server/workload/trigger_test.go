package workload_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// indexModule keeps a set with one member for each key: its name and a digest of all that it holds.
// Only what before has seen can take a member out again.
const indexModule = `
local function sorted(list) table.sort(list) return list end
local read = {
	string = function(key) return redis.call('GET', key) end,
	list = function(key) return redis.call('LRANGE', key, 0, -1) end,
	set = function(key) return sorted(redis.call('SMEMBERS', key)) end,
	zset = function(key) return redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') end,
	stream = function(key) return {redis.call('XRANGE', key, '-', '+'), redis.call('XINFO', 'GROUPS', key)} end,
	hash = function(key)
		local fields = sorted(redis.call('HKEYS', key))
		return {fields, redis.call('HMGET', key, unpack(fields)), redis.call('HPEXPIRETIME', key, 'FIELDS', #fields, unpack(fields))}
	end,
}
local function member(key)
	local kind = key ~= 'index' and redis.call('TYPE', key).ok
	if read[kind] then
		return key .. ' ' .. redis.sha1hex(cmsgpack.pack(kind, redis.call('PEXPIRETIME', key), read[kind](key)))
	end
end
redis.register_trigger{name = 'index', prefix = '', spare = {'index'}, before = member, after = function(key, event, old)
	local new = member(key)
	assert(key == 'index' or (new ~= nil) == (event == 'write') or event == 'expire', event)
	if old then redis.call('SREM', 'index', old) end
	if new then redis.call('SADD', 'index', new) end
end}
redis.register_command{name = 'index.faults', flags = {'no-writes'}, callback = function()
	local faults = {}
	for db = 0, 15 do
		redis.call('SELECT', db)
		local extra = {}
		for _, kept in ipairs(redis.call('SMEMBERS', 'index')) do extra[kept] = true end
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local wanted = member(key)
			if wanted and not extra[wanted] then faults[#faults + 1] = db .. ' lacks ' .. wanted end
			extra[wanted or ''] = nil
		end
		for kept in pairs(extra) do faults[#faults + 1] = db .. ' has ' .. kept end
	end
	return faults
end}`

func startIndexed(t *testing.T, commands []*command.Spec) (f *fixture, modules string) {
	modules = servertest.Modules(t, indexModule)
	return start(t, commands, "--modules-dir", modules, "--repl-diskless-sync-delay", "0"), modules
}

func requireSoundIndex(t *testing.T, c *servertest.Conn, context any) {
	t.Helper()
	require.Equal(t, "*0", c.Say("INDEX.FAULTS"), context)
}

func TestATriggerHearsOfEveryWrite(t *testing.T) {
	withWrites(t, isWrite, func(t *testing.T, commands []*command.Spec) {
		f, _ := startIndexed(t, commands)
		usual, missing := 300+4*len(commands), cover(commands)
		for step := 0; missing.goesOn(t, step, usual); {
			var shown requests
			for range 10 {
				r := missing.next(f, step, usual)
				shown, step = append(shown, r.Words), step+1
				f.runAndCover(r, missing)
				f.Clock.Advance(time.Duration(f.IntN(40)) * time.Millisecond)
			}
			requireSoundIndex(t, f.conn, shown)
		}
		require.Contains(t, f.conn.Info("trigger_index"), ",failures=0,", f.Log())
	})
}

func TestAnIndexHoldsUnderConcurrencyExpiryAndEviction(t *testing.T) {
	t.Parallel()
	commands := workload.Commands(func(cmd *command.Spec) bool {
		return isWrite(cmd) && cmd.Group != "scripting" && !has(cmd, command.LocksAll)
	})
	f, modules := startIndexed(t, commands)
	replica := servertest.Start(t, append(smallNodes, "--modules-dir", modules)...)
	follower := replica.Dial()
	follower.Follow(f.Addr)
	for round := range 3 * *scale {
		var clients sync.WaitGroup
		for i := range 4 {
			client := &fixture{f.Server, workload.New(*seed+uint64(10*round+i+1), f.Clock.Now, commands), t, f.Dial()}
			client.Payloads = f.Payloads
			clients.Go(func() {
				for range 150 {
					client.run(client.Next())
					f.Clock.Advance(time.Duration(client.IntN(10)) * time.Millisecond)
				}
			})
		}
		used, _ := strconv.Atoi(f.conn.Info("used_memory"))
		f.conn.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(used+2000), "maxmemory-policy", "allkeys-random")
		clients.Wait()
		f.conn.Say("CONFIG SET maxmemory 0")
		requireSoundIndex(t, f.conn, "the primary")
		replica.Clock.Advance(f.Clock.Now().Sub(replica.Clock.Now()))
		follower.AwaitStream(f.conn)
		requireSoundIndex(t, follower, "the replica")
	}
	require.NotEqual(t, "0", f.conn.Info("evicted_keys"))
	require.NotEqual(t, "0", f.conn.Info("expired_keys"))
	require.Equal(t, "runs=0,failures=0,usec=0", follower.Info("trigger_index"))
	f.Restart()
	requireSoundIndex(t, f.Dial(), "after a restart")
}
