package engine_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/servertest"
)

// ask sends words that have no spaces, and returns the reply on one line.
func ask(c *servertest.Conn, request string) string {
	return servertest.OneLine(c.Do(strings.Fields(request)...))
}

// dialAs makes a user with these rules, and logs in as it.
func dialAs(t *testing.T, s *servertest.Server, name, rules string) *servertest.Conn {
	c := s.Dial()
	require.Equal(t, "+OK", ask(c, "ACL SETUSER "+name+" on nopass "+rules))
	require.Equal(t, "+OK", ask(c, "AUTH "+name+" any"))
	return c
}

func TestModulesRunWithTheirOwnAuthority(t *testing.T) {
	s := servertest.Start(t)
	ann := dialAs(t, s, "ann", "+lock.acquire +lock.info +eval ~lock:* %R~seen:*")
	assert.Regexp(t, `^:\d+$`, ask(ann, "LOCK.ACQUIRE lock:1 me 1000"))
	assert.Equal(t, "-NOPERM User ann has no permissions to run the 'lock.release' command", ask(ann, "LOCK.RELEASE lock:1 me"))
	assert.Equal(t, "-NOPERM No permissions to access a key", ask(ann, "LOCK.ACQUIRE seen:1 me 1000"))
	assert.Equal(t, "$-1", ask(ann, "LOCK.INFO seen:1"))

	// The authority ends with the module's call.
	const script = `redis.call('lock.acquire', ARGV[1], 'me', 1000) return redis.pcall('del', ARGV[1])`
	assert.Contains(t, ann.Do("EVAL", script, "0", "lock:2"), "no permissions to run the 'del' command")
	assert.Contains(t, ann.Do("EVAL", script, "0", "other"), "No permissions to access a key")
}

func TestModuleAuthorityNeedsARuleThatNamesTheCommand(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "outer.lua"), []byte(`redis.register_command{name = "outer.get",
		args = {{name = "key", type = "key"}}, callback = function(key) return redis.call("CACHE.GET", key, 1000) end}`), 0o600))
	s := servertest.Start(t, "--modules-dir", dir)
	admin := s.Dial()
	ask(admin, "SET secret hunter2")
	const noStrings = "+@all ~* -@string -@keyspace "
	for rules, allowed := range map[string]bool{
		noStrings:                                        false,
		noStrings + "+cache.get":                         true,
		noStrings + "+cache.get +@slow -@string":         true,
		noStrings + "+cache.get -@write +@slow -@string": false,
		noStrings + "(+get ~public:*)":                   false,
		noStrings + "(+get ~secret)":                     true,
		noStrings + "(+cache.get ~public:*)":             false,
		noStrings + "(+cache.get ~secret)":               true,
		noStrings + "+lock.acquire":                      false,
		"+@all ~secret":                                  true,
	} {
		ann := dialAs(t, s, "ann", "reset on nopass "+rules)
		replies := []string{ask(ann, "CACHE.GET secret 1000"), ask(ann, "OUTER.GET secret"),
			ann.Do("EVAL", "return redis.call('CACHE.GET', 'secret', 1000)", "0")}
		ask(ann, "MULTI")
		ask(ann, "CACHE.GET secret 1000")
		for _, reply := range append(replies, ask(ann, "EXEC")) {
			assert.Equal(t, allowed, strings.Contains(reply, "hunter2"), "%s: %s", rules, reply)
			assert.Equal(t, !allowed, strings.Contains(reply, "no permissions to run the 'get'") || strings.Contains(reply, "to access a key"), "%s: %s", rules, reply)
		}
	}

	assert.Contains(t, ask(dialAs(t, s, "bob", noStrings), "CACHE.DROP secret"), "ACL failure")
	assert.Equal(t, ":1", ask(admin, "EXISTS secret"))
	assert.Contains(t, ask(dialAs(t, s, "cy", "+outer.get ~*"), "OUTER.GET secret"), "hunter2", "authority reaches nested commands")
	assert.Contains(t, ask(dialAs(t, s, "di", "+@all ~cache:*"), "CACHE.GET cache:1 1000"), "fill", "a module's own keys need no pattern")

	// A blocked command runs again under the rules of that moment.
	waiter := dialAs(t, s, "eve", "+@all ~*")
	waiter.Send("CACHE.GET", "cache:1", "1000", "WAIT", "60000")
	admin.AwaitBlocked(1)
	ask(admin, "ACL SETUSER eve -get")
	ask(admin, "SET cache:1 hunter2")
	assert.Contains(t, waiter.Receive(), "no permissions to run the 'get'")
}

func TestRulesOfOtherServers(t *testing.T) {
	s := servertest.Start(t)
	admin := s.Dial()
	ann := dialAs(t, s, "ann", "~* alldbs +@bloom -@json -@array +@search -stralgo -post -host: -sentinel|set -ft.config|set")
	assert.Equal(t, ":1", ask(ann, "BF.ADD filter a"))
	assert.Contains(t, ask(ann, "GET filter"), "NOPERM")
	assert.Contains(t, ask(dialAs(t, s, "bob", "~* +@all -@bloom"), "BF.EXISTS filter a"), "NOPERM")
	assert.Contains(t, ask(admin, "ACL CAT bloom"), "bf.add")
	assert.Contains(t, ask(admin, "ACL SETUSER bob -@blom"), "Unknown command or category")

	cy := dialAs(t, s, "cy", "~* &* +@all DB=2,1,1")
	assert.Contains(t, ask(admin, "ACL LIST"), "&* db=1,2 +@all")
	refused := func(requests ...string) {
		for _, request := range requests {
			assert.Equal(t, "-NOPERM No permissions to access a database", ask(cy, request), request)
		}
	}
	refused("GET k", "DBSIZE", "KEYS *", "EVAL return 0", "BF.ADD k a", "SELECT 3")
	assert.Equal(t, "+OK", ask(cy, "SELECT 1"))
	assert.Equal(t, "+OK", ask(cy, "SET k v"))
	refused("MOVE k 0", "COPY k k REPLACE DB 0", "SWAPDB 1 0", "FLUSHALL")
	assert.Contains(t, cy.Do("EVAL", "return redis.call('SELECT', 0)", "0"), "ACL failure")
	assert.Equal(t, ":1", ask(cy, "MOVE k 2"))
	ask(admin, "ACL SETUSER cy resetdbs")
	refused("GET k")
}

func TestRulesApplyToModulesThatComeAndGo(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "users.acl")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	s := servertest.Start(t, "--modules-dir", dir, "--aclfile", file)
	admin := s.Dial()
	named, writer := dialAs(t, s, "named", "+late.one"), dialAs(t, s, "writer", "+@write -late.one")
	check := func(named, writer *servertest.Conn) {
		assert.Equal(t, ":1", ask(named, "LATE.ONE"))
		assert.Contains(t, ask(named, "PLAIN"), "NOPERM")
		assert.Contains(t, ask(writer, "LATE.ONE"), "NOPERM")
		assert.Equal(t, ":1", ask(writer, "PLAIN"))
	}
	install := func() {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "late.lua"), []byte(`for _, name in ipairs{"late.one", "plain"} do
			redis.register_command{name = name, callback = function() return 1 end} end`), 0o600))
		require.Equal(t, "+OK", ask(admin, "MODULE RELOAD"))
	}
	install()
	check(named, writer)

	require.Equal(t, "+OK", ask(admin, "ACL SETUSER named -plain"))
	require.NoError(t, os.Remove(filepath.Join(dir, "late.lua")))
	for _, request := range []string{"MODULE RELOAD", "ACL SAVE", "ACL LOAD"} {
		require.Equal(t, "+OK", ask(admin, request))
	}
	install()
	check(named, writer)

	s.Restart()
	named, writer = s.Dial(), s.Dial()
	ask(named, "AUTH named any")
	ask(writer, "AUTH writer any")
	check(named, writer)
}

func TestExecChecksKeysAndChannelsAgain(t *testing.T) {
	s := servertest.Start(t)
	ann := dialAs(t, s, "ann", "+@all ~* &*")
	for _, request := range []string{"MULTI", "SET a 1", "PUBLISH c hi", "SET b 1"} {
		ask(ann, request)
	}
	ask(s.Dial(), "ACL SETUSER ann resetkeys ~b resetchannels")
	assert.Regexp(t, `^\*3 -NOPERM .* the specified keys -NOPERM .* channels used as arguments \+OK$`, ask(ann, "EXEC"))
}

func TestClientsThatLoseAccessAreClosed(t *testing.T) {
	s := servertest.Start(t)
	admin := s.Dial()
	kept, lost := dialAs(t, s, "ann", "+@all &a &b*"), dialAs(t, s, "ann", "")
	ask(kept, "SUBSCRIBE a")
	ask(lost, "PSUBSCRIBE b*")
	ask(admin, "ACL SETUSER ann resetchannels &a &b1")
	assert.Empty(t, lost.ReceiveRest())
	assert.Equal(t, ":1", ask(admin, "PUBLISH a hi"))

	blocked := dialAs(t, s, "bob", "+@all ~*")
	blocked.Send("BLPOP", "list", "0")
	admin.AwaitBlocked(1)
	self := dialAs(t, s, "bob", "")
	assert.Equal(t, ":1", ask(self, "ACL DELUSER bob"))
	assert.Empty(t, self.ReceiveRest()+blocked.ReceiveRest())
	assert.Equal(t, ":1", ask(admin, "RPUSH list x"))
	assert.Equal(t, ":1", ask(admin, "LLEN list"))
}

func TestNoSubscriptionSlipsPastARevocation(t *testing.T) {
	s := servertest.Start(t)
	admin := s.Dial()
	for range 50 {
		dialAs(t, s, "ann", "+@all &a").Send("SUBSCRIBE", "a")
		ask(admin, "ACL SETUSER ann resetchannels")
		servertest.Await(t, "the subscribers to go", func() bool { return ask(admin, "PUBSUB NUMSUB a") == `*2 "a" :0` })
	}
}

func TestUsersAtTheStart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "users.acl")
	require.NoError(t, os.WriteFile(file, []byte("user ann on >pw +@all\n"), 0o600))
	s := servertest.Start(t, "--aclfile", file, "--requirepass", "secret", "--acl-pubsub-default", "allchannels")
	c := s.Dial()
	assert.Contains(t, ask(c, "PING"), "NOAUTH", "a file without the default user leaves requirepass in force")
	assert.Equal(t, "+OK", ask(c, "AUTH ann pw"))
	assert.Equal(t, ":0", ask(c, "PUBLISH any thing"))
	require.NoError(t, os.WriteFile(file, []byte("user bob\n"), 0o600))
	assert.Equal(t, "+OK", ask(c, "ACL LOAD"))
	assert.Empty(t, c.ReceiveRest())

	s = servertest.Start(t, "--user", "default off", "--user", "ann on >pw (+get ~a)")
	c = s.Dial()
	assert.Contains(t, ask(c, "GET a"), "NOAUTH")
	assert.Equal(t, "+OK", ask(c, "AUTH ann pw"))
	assert.Equal(t, "$-1", ask(c, "GET a"))

	for want, args := range map[string][]string{
		"Duplicate user 'ann'": {"--user", "ann on", "--user", "ann off"},
		"'-flushal': Unknown":  {"--user", "ann +@all -flushal"},
		"keep one of the two":  {"--user", "ann on", "--aclfile", file},
		"no such file":         {"--aclfile", "missing.acl"},
	} {
		cfg := config.New()
		require.NoError(t, cfg.SetArgs(append(args, "--dir", t.TempDir())))
		_, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
		assert.ErrorContains(t, err, want)
	}
}

func TestLimitsBeforeAuthentication(t *testing.T) {
	s := servertest.Start(t, "--requirepass", "secret")
	for request, want := range map[string]string{
		"*11\r\n":          "-ERR Protocol error: unauthenticated multibulk length\r\n",
		"*1\r\n$16385\r\n": "-ERR Protocol error: unauthenticated bulk length\r\n",
		"*1\r\n$-5\r\n":    "-ERR Protocol error: invalid bulk length\r\n",

		"AUTH secret\r\nRESET\r\n*11\r\n": "+OK\r\n+RESET\r\n-ERR Protocol error: unauthenticated multibulk length\r\n",
		"AUTH secret\r\n*11\r\n$3\r\nDEL\r\n" + strings.Repeat("$1\r\nk\r\n", 10) + "QUIT\r\n": "+OK\r\n:0\r\n+OK\r\n",
	} {
		c := s.Dial()
		_, err := c.Write([]byte(request))
		require.NoError(t, err)
		assert.Equal(t, want, c.ReceiveRest())
	}

	deaf, batch := s.Dial(), []byte(strings.Repeat("x\n", 1<<14))
	var err error
	for sent := 0; err == nil; sent += len(batch) {
		require.Less(t, sent, 32<<20, "a client that reads nothing was not closed")
		_, err = deaf.Write(batch)
	}
	assert.Contains(t, s.Log(), "output limit")
}

func TestHTTPIsDroppedBeforeItRuns(t *testing.T) {
	s := servertest.Start(t)
	for _, start := range []string{"POST / HTTP/1.1", "GET /k HTTP/1.0", "SET /k HTTP/1.1", "SET http://a/ HTTP/1.1", "OPTIONS * HTTP/1.1", "POST /", "host: a"} {
		c := s.Dial()
		_, err := c.Write([]byte(start + "\r\nSET header 1\r\n\r\nSET body 1\r\n"))
		require.NoError(t, err)
		assert.Empty(t, c.ReceiveRest(), start)
	}
	c := s.Dial()
	assert.Equal(t, ":0", ask(c, "DBSIZE"))
	assert.Equal(t, 1, strings.Count(s.Log(), "dropped an HTTP request"))
	_, err := c.Write([]byte("SET version HTTP/1.1\r\n"))
	require.NoError(t, err)
	assert.Equal(t, "+OK\r\n", c.Receive())
}
