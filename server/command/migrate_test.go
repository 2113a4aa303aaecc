package command_test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func migrateTo(addr, rest string) string {
	return "MIGRATE " + strings.Replace(addr, ":", " ", 1) + " " + rest
}

func TestMigrate(t *testing.T) {
	source, target := servertest.Start(t), servertest.Start(t)
	from, to := source.Dial(), target.Dial()
	say(to, "SELECT 2")
	say(to, "SET taken theirs")
	say(from, "MSET a 1 b 2 taken ours")
	say(from, "EXPIRE a 100")

	require.Equal(t, "+NOKEY", say(from, migrateTo(target.Addr, "missing 2 60000")))
	require.Contains(t, say(from, migrateTo(target.Addr, "a 99 60000")), "Target instance replied with error: ERR DB index")
	require.Contains(t, say(from, migrateTo(target.Addr, "a 2 60000 KEYS b")), "empty string")
	require.Equal(t, "+OK", say(from, migrateTo(target.Addr, "a 2 60000 COPY")))
	require.Equal(t, ":100", say(to, "TTL a"))

	request := append(strings.Fields(migrateTo(target.Addr, "")), "", "2", "60000", "KEYS", "taken", "b", "missing")
	require.Contains(t, from.Do(request...), "BUSYKEY")
	require.Equal(t, "+OK", say(from, migrateTo(target.Addr, "a 2 60000 REPLACE")))
	require.Equal(t, ":2", say(to, "EXISTS a b"))
	source.Restart()
	require.Equal(t, "*1\r\n$5\r\ntaken", say(source.Dial(), "KEYS *"))
}

func TestMigrateToASilentTargetTimesOutAndKeepsTheKey(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	c := servertest.Start(t).Dial()
	say(c, "SET a 1")
	require.Contains(t, say(c, migrateTo(silent.Addr().String(), "a 0 20")), "-IOERR")
	require.Equal(t, ":1", say(c, "EXISTS a"))
}
