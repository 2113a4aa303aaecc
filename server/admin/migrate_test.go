package admin_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestMigrate(t *testing.T) {
	source, target := servertest.Start(t), servertest.Start(t)
	from, to := source.Dial(), target.Dial()
	to.Say("SELECT 2")
	to.Say("SET taken theirs")
	from.Say("MSET a 1 b 2 taken ours")
	from.Say("EXPIRE a 100")

	require.Equal(t, "+NOKEY", from.Say(servertest.MigrateTo(target.Addr, "missing 2 60000")))
	require.Contains(t, from.Say(servertest.MigrateTo(target.Addr, "a 99 60000")), "Target instance replied with error: ERR DB index")
	require.Contains(t, from.Say(servertest.MigrateTo(target.Addr, "a 2 60000 KEYS b")), "empty string")
	require.Equal(t, "+OK", from.Say(servertest.MigrateTo(target.Addr, "a 2 60000 COPY")))
	require.Equal(t, ":100", to.Say("TTL a"))

	request := append(strings.Fields(servertest.MigrateTo(target.Addr, "")), "", "2", "60000", "KEYS", "taken", "b", "missing")
	require.Contains(t, from.Do(request...), "BUSYKEY")
	require.Equal(t, "+OK", from.Say(servertest.MigrateTo(target.Addr, "a 2 60000 REPLACE")))
	require.Equal(t, ":2", to.Say("EXISTS a b"))
	source.Restart()
	require.Equal(t, "*1\r\n$5\r\ntaken", source.Dial().Say("KEYS *"))
}

func TestMigrateToASilentTargetTimesOutAndKeepsTheKey(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	c := servertest.Start(t).Dial()
	c.Say("SET a 1")
	require.Contains(t, c.Say(servertest.MigrateTo(silent.Addr().String(), "a 0 20")), "-IOERR")
	require.Equal(t, ":1", c.Say("EXISTS a"))
}

// slowTarget is a server whose replies the test writes by hand.
type slowTarget struct {
	*servertest.Conn
	listener net.Listener
}

func listenAsTarget(t *testing.T) *slowTarget {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return &slowTarget{listener: listener}
}

func (s *slowTarget) migrate(key string) []string {
	return strings.Fields(servertest.MigrateTo(s.listener.Addr().String(), key+" 0 600000"))
}

// awaitRestore accepts the source, and leaves its first RESTORE unanswered.
func (s *slowTarget) awaitRestore(t *testing.T) {
	conn, err := s.listener.Accept()
	require.NoError(t, err)
	s.Conn = servertest.Wrap(t, conn)
	require.Contains(t, s.Receive(), "SELECT")
	s.answer(t, "+OK")
	require.Contains(t, s.Receive(), "RESTORE")
}

func (s *slowTarget) answer(t *testing.T, reply string) {
	_, err := s.Write([]byte(reply + "\r\n"))
	require.NoError(t, err)
}

func TestMigrateLosesNoChangeThatIsMadeWhileItWaits(t *testing.T) {
	s, target := servertest.Start(t), listenAsTarget(t)
	mover, other := s.Dial(), s.Dial()
	for _, step := range []struct{ change, sent, answer, reply, left string }{
		{"SET a newer", "(?s)RESTORE.*newer.*REPLACE", "+OK", "+OK", ":0"},
		{"DEL a", "DEL", ":1", "+OK", ":0"},
		{"SET a newer", "newer", "-OOM full", "OOM full", ":1"},
	} {
		other.Say("SET a older")
		mover.Send(target.migrate("a")...)
		target.awaitRestore(t)
		require.NotContains(t, other.Say(step.change), "BUSY")
		target.answer(t, "+OK")
		require.Regexp(t, step.sent, target.Receive())
		target.answer(t, step.answer)
		require.Contains(t, mover.Receive(), step.reply)
		require.Equal(t, step.left, other.Say("EXISTS a"))
	}
}

func TestMigrateKeepsItsKeysIfWritesPauseMeanwhile(t *testing.T) {
	s, target := servertest.Start(t), listenAsTarget(t)
	mover, other := s.Dial(), s.Dial()
	other.Say("SET a 1")
	mover.Send(target.migrate("a")...)
	target.awaitRestore(t)
	other.Say("CLIENT PAUSE 60000 WRITE")
	target.answer(t, "+OK")
	require.Contains(t, mover.Receive(), "-TRYAGAIN")
	require.Equal(t, ":1", other.Say("EXISTS a"))
}

func TestMigrateInsideATransactionTurnsOthersAwayWithBusy(t *testing.T) {
	s, target := servertest.Start(t), listenAsTarget(t)
	mover, other := s.Dial(), s.Dial()
	other.Say("SET a 1")
	mover.Say("MULTI")
	mover.Do(target.migrate("a")...)
	mover.Send("EXEC")
	target.awaitRestore(t)
	s.Clock.Advance(5 * time.Second)
	require.Contains(t, other.Say("GET a"), "-BUSY")
	target.answer(t, "+OK")
	require.Equal(t, "*1\r\n+OK\r\n", mover.Receive())
	require.Equal(t, ":0", other.Say("EXISTS a"))
}
