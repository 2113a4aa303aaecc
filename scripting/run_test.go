package scripting

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/scripting/hosttest"
)

var errStop = errors.New("stop")

// ran is all that a run gives back.
type ran struct {
	reply string
	Outcome
	err error
}

func eval(t testing.TB, r *Runtime, host Host, body string, args ...string) ran {
	t.Helper()
	script, err := r.Scripts.Eval([]byte(body))
	require.NoError(t, err)
	reply := resp.Writer{RESP3: true}
	outcome, err := script.Run(host, hosttest.Words("key"), hosttest.Words(args...), &reply)
	return ran{strings.ReplaceAll(string(reply.Buf), script.SHA, "SHA"), outcome, err}
}

// answering returns a host whose unknown commands all give this answer.
func answering(answer func(resp.Reply)) *hosttest.Host {
	return &hosttest.Host{Other: func(_ [][]byte, reply resp.Reply) error {
		answer(reply)
		return nil
	}}
}

func TestAnswersPassThroughLua(t *testing.T) {
	r := NewRuntime(Options{})
	for _, c := range []struct {
		answer       func(resp.Reply)
		resp2, resp3 string
	}{
		{func(r resp.Reply) { r.Status("OK") }, "+OK", "+OK"},
		{func(r resp.Reply) { r.BulkInt(-12) }, "$3 -12", "$3 -12"},
		{func(r resp.Reply) { r.Double(1.5) }, "$3 1.5", ",1.5"},
		{func(r resp.Reply) { r.Bool(false) }, ":0", "#f"},
		{func(r resp.Reply) { r.BigNumber("12") }, "$2 12", "(12"},
		{func(r resp.Reply) { r.Verbatim("txt", "hi") }, "$2 hi", "=6 txt:hi"},
		{func(r resp.Reply) { r.NullArray() }, "_", "_"},
		{func(r resp.Reply) { r.Map(1); r.BulkString("k"); r.Array(0) }, "*2 $1 k *0", "%1 $1 k *0"},
		{func(r resp.Reply) { r.Begin(resp.Set); r.Int(7); r.End(1) }, "*1 :7", "~1 :7"},
		{func(r resp.Reply) { r.Array(2); r.Error("NO way"); r.Array(1); r.Begin(resp.Array); r.End(0) }, "*2 -NO way *1 *0", "*2 -NO way *1 *0"},
		{func(r resp.Reply) { r.Map(1); r.Null(); r.Int(1) }, "*2 _ :1", "%0"},
	} {
		for protocol, want := range map[int]string{2: c.resp2, 3: c.resp3} {
			got := eval(t, r, answering(c.answer), fmt.Sprintf("redis.setresp(%d) return redis.call('X')", protocol))
			assert.Equal(t, want, strings.Join(strings.Fields(got.reply), " "))
			assert.False(t, got.Failed)
		}
	}
}

func TestArgumentsOfACall(t *testing.T) {
	var got string
	host := &hosttest.Host{Other: func(args [][]byte, reply resp.Reply) error {
		got = string(bytes.Join(args, []byte("|")))
		reply.Null()
		return nil
	}}
	eval(t, NewRuntime(Options{}), host, "redis.call('X', '', 1700000000123456, 0.1, -0, 1e18, 1e300, math.huge, ARGV[1])", "a\x00b")
	assert.Equal(t, "X||1700000000123456|0.1|0|1000000000000000000|1e+300|inf|a\x00b", got)
}

func TestFailures(t *testing.T) {
	r, host := NewRuntime(Options{}), answering(func(r resp.Reply) { r.Error("NO way") })
	for body, want := range map[string]ran{
		"\nredis.call('X')":                                  {reply: "-NO way script: SHA, on @user_script:2.\r\n", Outcome: Outcome{Failed: true}},
		"return redis.pcall('X')":                            {reply: "-NO way\r\n", Outcome: Outcome{Failed: true}},
		"return redis.error_reply('A b')":                    {reply: "-A b\r\n", Outcome: Outcome{Failed: true}},
		"error('a\\r\\n+b', 0)":                              {reply: "-ERR a  +b script: SHA, on @user_script:1.\r\n", Outcome: Outcome{Failed: true}},
		"return {ok = 'a\\0b'}":                              {reply: "+a\r\n"},
		"error(setmetatable({}, {__index = {err = 'A b'}}))": {reply: "-A b script: SHA, on @user_script:1.\r\n", Outcome: Outcome{Failed: true}},
		"return {redis.pcall('X')}":                          {reply: "*1\r\n-NO way\r\n"},
		"return redis.pcall('X', {}).err":                    {reply: "$63\r\nERR Lua redis lib command arguments must be strings or integers\r\n"},
	} {
		assert.Equal(t, want, eval(t, r, host, body), body)
	}
}

func TestHostErrorsCannotBeCaught(t *testing.T) {
	r := NewRuntime(Options{})
	calls := 0
	host := &hosttest.Host{
		Other:  func([][]byte, resp.Reply) error { calls++; return errStop },
		OnPoll: func() error { return errStop },
	}
	for _, body := range []string{
		"pcall(redis.call, 'X') redis.pcall('X') return 1",
		"coroutine.resume(coroutine.create(function() redis.pcall('X') end)) redis.pcall('X')",
		"while true do pcall(function() while true do end end) end",
		"while true do redis.call('GET', 'k') end",
		"local t = {} for i = 1, 40 do t = {t, t} end return t",
	} {
		calls = 0
		assert.Equal(t, ran{err: errStop}, eval(t, r, host, body), body)
		assert.LessOrEqual(t, calls, 1, body)
		assert.Equal(t, ran{reply: ":1\r\n"}, eval(t, r, host, "return 1"))
	}
}

func TestMemoryLimit(t *testing.T) {
	r := NewRuntime(Options{})
	r.SetMemoryLimit(1 << 20)
	host := answering(func(r resp.Reply) {
		r.Begin(resp.Array)
		for range 100_000 {
			r.Array(1)
			r.BulkString("item")
		}
		r.End(100_000)
	})
	for _, body := range []string{
		"return pcall(string.rep, 'x', 2^21)",
		"local s, t = string.rep('x', 2^16), {} for i = 1, 100 do t[i] = s end return t",
		"local t = {} t[1], t[2] = t, t return t",
		"pcall(redis.call, 'X') return 1",
	} {
		assert.Equal(t, ran{err: ErrMemory}, eval(t, r, host, body), body)
		assert.Equal(t, ran{reply: "*1\r\n_\r\n"}, eval(t, r, host, "return {redis.call('GET', 'k')}"))
	}
}

func TestTableThatContainsItself(t *testing.T) {
	got := eval(t, NewRuntime(Options{}), new(hosttest.Host), "local t = {} t[1] = t return t")
	assert.Equal(t, "-ERR reached lua stack limit\r\n", strings.ReplaceAll(got.reply, "*1\r\n", ""))
}

func TestRunsLeaveNothingBehind(t *testing.T) {
	r := NewRuntime(Options{})
	const body = `
		local status = redis.call('SET', 'k', 'v')
		local clean = not (status.note or KEYS.note or ARGV[2] or getmetatable(ARGV)) and redis.call('GET', 'none') == false
		local answer = {clean, status.ok, ARGV[1]}
		status.note, status.ok, KEYS.note, ARGV[2] = 1, 'changed', 1, 1
		setmetatable(ARGV, {})
		redis.setresp(3)
		return answer`
	var clients sync.WaitGroup
	for client := range 4 {
		clients.Go(func() {
			host := new(hosttest.Host)
			for range 200 {
				assert.Equal(t, fmt.Sprintf("*3\r\n#t\r\n$2\r\nOK\r\n$1\r\n%d\r\n", client), eval(t, r, host, body, fmt.Sprint(client)).reply)
			}
		})
	}
	clients.Wait()
}

func TestAbortedRunKeepsNoSettings(t *testing.T) {
	r, host := NewRuntime(Options{}), &hosttest.Host{Other: func([][]byte, resp.Reply) error { return errStop }}
	const read = "return cjson.encode_max_depth()"
	eval(t, r, host, "cjson.encode_max_depth(5) redis.call('X')")
	assert.Equal(t, ":1000\r\n", eval(t, r, host, read).reply)
	eval(t, r, host, "cjson.encode_max_depth(5)")
	assert.Equal(t, ":5\r\n", eval(t, r, host, read).reply)
	r.Scripts.Flush()
	assert.Equal(t, ":1000\r\n", eval(t, r, host, read).reply)
}

func TestRestOfTheAPI(t *testing.T) {
	var log bytes.Buffer
	r := NewRuntime(Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), RedisVersion: "8.8.1"})
	host := new(hosttest.Host)
	for body, want := range map[string]string{
		"return server == redis and server.REDIS_VERSION_NUM":                     ":526337\r\n",
		"return {redis.acl_check_cmd('GET', 'k'), redis.acl_check_cmd('SET', 1)}": "*2\r\n:1\r\n_\r\n",
		"redis.acl_check_cmd('X')":                                                "-ERR Invalid command passed to redis.acl_check_cmd() script:",
		"redis.set_repl(4)":                                                       "-ERR Invalid replication flags.",
		"redis.set_repl(redis.REPL_REPLICA)":                                      "_\r\n",
		"redis.log(4, 'x')":                                                       "-ERR Invalid log level.",
		"redis.log(redis.LOG_DEBUG, 'hidden')":                                    "_\r\n",
		"redis.log(redis.LOG_WARNING, 'a\\nb', {}, 2)":                            "_\r\n",
	} {
		got := eval(t, r, host, body).reply
		assert.True(t, strings.HasPrefix(got, want), "%s gave %q", body, got)
	}
	assert.Equal(t, ReplReplica, host.Repl)
	assert.Regexp(t, `^\S+ level=WARN msg=redis.log text="a\\nb 2"\n$`, log.String())
}

func TestStateForgetsDroppedScripts(t *testing.T) {
	r := NewRuntime(Options{})
	s := r.newState(scriptDialect)
	for i := range 3000 {
		script, err := r.compileScript("", fmt.Sprint("return ", i))
		require.NoError(t, err)
		_, err = s.entryPoint(&script.entry)
		require.NoError(t, err)
		if i%100 == 0 {
			runtime.GC()
		}
	}
	assert.Less(t, len(s.instances.byUnit), 1000)
}
