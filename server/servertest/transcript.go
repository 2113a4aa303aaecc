package servertest

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
)

// Transcript plays a file of requests and replies against a server:
//
//	# A comment.
//	== A section, which starts with an empty server and new connections
//	> SET greeting "hello world"
//	+OK
//	> TTL greeting
//	~ :-?\d+
//	worker>> BLPOP jobs 0
//	blocked 1
//	> RPUSH jobs a
//	:1
//	worker<
//	*2 "jobs" "a"
//	advance 150ms
//
// ">" sends a request and reads the reply, ">>" only sends and "<" only reads;
// a name before them picks a connection. A reply that starts with "~ " is a
// regular expression. "blocked" waits until that many clients are blocked.
type Transcript struct {
	Addr string
	// Advance makes time pass for the server.
	Advance func(time.Duration)
	// Record rewrites the file with the server's replies, except for patterns.
	Record bool
}

var step = regexp.MustCompile(`^(\w*)(>> |> |<$)(.*)`)

// Play runs the transcript at path.
func (tr Transcript) Play(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	lines := strings.Split(string(text), "\n")
	var conns map[string]*Conn
	var control *Conn
	var out []string
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		out = append(out, line)
		if i == 0 || strings.HasPrefix(line, "== ") {
			for _, c := range conns {
				c.Close()
			}
			conns, control = map[string]*Conn{}, Dial(t, tr.Addr)
			control.AwaitBlocked(0)
			require.Equal(t, "+OK\r\n", control.Do("FLUSHALL"))
		}
		match := step.FindStringSubmatch(line)
		if match == nil {
			tr.direct(t, control, line)
			continue
		}

		if conns[match[1]] == nil {
			conns[match[1]] = Dial(t, tr.Addr)
		}
		c := conns[match[1]]
		if match[2] != "<" {
			args, ok := resp.SplitArgs(nil, []byte(match[3]))
			require.True(t, ok, "%s:%d: bad quotes", path, i+1)
			_, err := c.Write(resp.AppendCommand(nil, args...))
			require.NoError(t, err)
		}
		if match[2] == ">> " {
			continue
		}

		got, want := OneLine(c.Receive()), ""
		if i+1 < len(lines) && lines[i+1] != "" && strings.Contains(`~+-:"*%_,#(=>$`, lines[i+1][:1]) &&
			!step.MatchString(lines[i+1]) && !strings.HasPrefix(lines[i+1], "# ") && !strings.HasPrefix(lines[i+1], "== ") {
			i++
			want = lines[i]
		}
		if pattern, ok := strings.CutPrefix(want, "~ "); ok {
			assert.Regexp(t, "^(?:"+pattern+")$", got, "%s:%d: %s", path, i, line)
			got = want
		} else if !tr.Record {
			assert.Equal(t, want, got, "%s:%d: %s", path, i, line)
		}
		out = append(out, got)
	}
	if tr.Record {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(out, "\n")), 0o644))
	}
}

func (tr Transcript) direct(t *testing.T, control *Conn, line string) {
	switch word, argument, _ := strings.Cut(line, " "); word {
	case "", "#", "==":
	case "advance":
		d, err := time.ParseDuration(argument)
		require.NoError(t, err)
		tr.Advance(d)
	case "blocked":
		n, err := strconv.Atoi(argument)
		require.NoError(t, err)
		control.AwaitBlocked(n)
	default:
		require.Failf(t, "stray line in transcript", "%q", line)
	}
}

// OneLine prints a reply as transcripts do: strings in quotes, and a space for
// each line break.
func OneLine(reply string) string {
	var words []string
	for reply != "" {
		var line string
		line, reply, _ = strings.Cut(reply, "\r\n")
		if size, err := strconv.Atoi(line[1:]); err == nil && size >= 0 && (line[0] == '$' || line[0] == '=') {
			line, reply = strings.TrimPrefix(line[:1], "$")+strconv.Quote(reply[:size]), reply[size+2:]
		}
		words = append(words, line)
	}
	return strings.Join(words, " ")
}

// AwaitBlocked returns once the server has n blocked clients.
func (c *Conn) AwaitBlocked(n int) {
	c.t.Helper()
	want := "\r\nblocked_clients:" + strconv.Itoa(n) + "\r\n"
	Await(c.t, strings.TrimSpace(want), func() bool { return strings.Contains(c.Do("INFO", "clients"), want) })
}

// Await returns once condition holds, which it tests on the caller's goroutine.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}
