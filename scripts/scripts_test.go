package scripts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/modules"
	"moonbase/scripting"
	"moonbase/scripting/hosttest"
	"moonbase/scripts"
)

const start = 1_800_000_000_123

// server has the standard modules and a small keyspace.
type server struct {
	hosttest.Host
	t        testing.TB
	commands map[string]*modules.Command
	outcome  scripting.Outcome // Of the last command.
}

func newServer(t testing.TB) *server {
	s := &server{Host: hosttest.Host{Clock: start}, t: t, commands: map[string]*modules.Command{}}
	_, err := modules.Open(modules.Options{
		Runtime:   scripting.NewRuntime(scripting.Options{}),
		Embedded:  scripts.FS,
		IsBuiltin: func(string) bool { return false },
		Publish: func(commands []*modules.Command) {
			for _, command := range commands {
				s.commands[command.Name] = command
			}
		},
	})
	require.NoError(t, err)
	return s
}

// do runs a standard command, and returns its reply with a space for each line break.
func (s *server) do(line string) string {
	words := strings.Split(line, " ")
	var reply resp.Writer
	var err error
	s.outcome, err = s.commands[words[0]].Run(&s.Host, hosttest.Words(words...), &reply)
	require.NoError(s.t, err)
	return strings.Join(strings.Fields(string(reply.Buf)), " ")
}

func TestFixedWindow(t *testing.T) {
	s := newServer(t)
	assert.Equal(t, "*4 :1 :3 :0 :0", s.do("ratelimit.fixed k 3 1000 COST 0"), "looking opens no window")
	assert.Equal(t, "*4 :0 :3 :-1 :0", s.do("ratelimit.fixed k 3 1000 COST 4"))
	assert.Equal(t, ":-2\r\n", s.Do("PTTL", "k"))

	assert.Equal(t, "*4 :1 :2 :0 :1000", s.do("ratelimit.fixed k 3 1000"))
	s.Clock += 400
	assert.Equal(t, "*4 :0 :2 :600 :600", s.do("ratelimit.fixed k 3 1000 cost 3"))
	assert.Equal(t, "*4 :1 :0 :0 :600", s.do("ratelimit.fixed k 3 1000 cost 2"), "a refused call used nothing up")
	assert.Equal(t, "*4 :0 :0 :600 :600", s.do("ratelimit.fixed k 2 1000"), "a lowered limit")
	assert.Equal(t, "*4 :1 :0 :0 :600", s.do("ratelimit.fixed k 3 1000 COST 0"))
	s.Clock += 600
	assert.Equal(t, "*4 :1 :2 :0 :1000", s.do("ratelimit.fixed k 3 1000"), "retry-after was exact")
}

func TestLock(t *testing.T) {
	s := newServer(t)
	first := fmt.Sprint(":", start*1000)
	assert.Equal(t, "$-1", s.do("lock.info k"))
	assert.Equal(t, first, s.do("lock.acquire k a:1 1000"))
	assert.Equal(t, "$-1", s.do("lock.acquire k b 1000"))
	assert.Equal(t, "$-1", s.do("lock.acquire k b 1000 WAIT 0"))
	assert.Equal(t, ":0", s.do("lock.release k b"))
	assert.Equal(t, ":0", s.do("lock.extend k a 9000"))

	s.Clock += 500
	assert.Equal(t, first, s.do("lock.acquire k a:1 2000"), "the holder keeps its token")
	assert.Equal(t, "*3 $3 a:1 "+first+" :2000", s.do("lock.info k"))
	assert.Equal(t, ":1", s.do("lock.extend k a:1 300"))

	assert.Empty(t, s.do("lock.acquire k b 1000 WAIT 5000"))
	require.NotNil(t, s.outcome.Block)
	assert.Equal(t, hosttest.Words("k"), s.outcome.Block.Keys)
	assert.Equal(t, 5*time.Second, s.outcome.Block.Timeout)
	assert.Equal(t, 301*time.Millisecond, s.outcome.Block.Retry)

	s.Clock += 301
	assert.Greater(t, s.do("lock.acquire k b 1000 WAIT 5000"), first)
	assert.Equal(t, ":1", s.do("lock.release k b"))
	assert.Equal(t, ":-2\r\n", s.Do("PTTL", "k"))
}

func TestAnyBytesCanOwnALock(t *testing.T) {
	s := newServer(t)
	for _, owner := range []string{"", "WAIT", "a\x00b", "%d\n", "lock:1:x"} {
		assert.Regexp(t, `^:\d{16}$`, s.do("lock.acquire k "+owner+" 1000"))
		assert.Equal(t, ":0", s.do("lock.release k "+owner+"x"))
		assert.Equal(t, ":1", s.do("lock.release k "+owner))
	}
}

func TestForeignKeysAreLeftAlone(t *testing.T) {
	s := newServer(t)
	s.Do("HSET", "hash", "f", "v")
	s.Do("SET", "text", "hello", "PX", "5000")
	s.Do("SET", "counter", "7")
	for _, key := range []string{"hash", "text", "counter"} {
		before := s.Do("GET", key) + s.Do("PTTL", key)
		for _, line := range []string{"ratelimit.fixed %s 9 1000", "lock.acquire %s a 1000", "lock.release %s a", "lock.extend %s a 1", "lock.info %s"} {
			assert.Regexp(t, `^-WRONGTYPE [\w -]+$`, s.do(fmt.Sprintf(line, key)))
			assert.Equal(t, before, s.Do("GET", key)+s.Do("PTTL", key))
		}
	}
}

func BenchmarkStandard(b *testing.B) {
	for name, lines := range map[string][]string{
		"fixed": {"ratelimit.fixed k:000000012345 100 100"},
		"lock":  {"lock.acquire k:000000012345 me 30000", "lock.release k:000000012345 me"},
	} {
		b.Run(name, func(b *testing.B) {
			s := newServer(b)
			var commands []*modules.Command
			var requests [][][]byte
			for _, line := range lines {
				words := strings.Fields(line)
				commands, requests = append(commands, s.commands[words[0]]), append(requests, hosttest.Words(words...))
			}
			var reply resp.Writer
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				s.Clock++
				reply.Truncate(0)
				if outcome, err := commands[i%len(lines)].Run(&s.Host, requests[i%len(lines)], &reply); err != nil || outcome.Failed {
					b.Fatal(err, string(reply.Buf))
				}
			}
		})
	}
}
