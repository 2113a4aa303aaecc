package servertest

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
)

// Patience is how long a test waits for something that must happen.
const Patience = 60 * time.Second

// Conn is a connection that shows replies exactly as they were sent.
type Conn struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

// Dial connects to any server that speaks RESP.
func Dial(t testing.TB, addr string) *Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	return Wrap(t, conn)
}

// Wrap takes over a connection that is open already.
func Wrap(t testing.TB, conn net.Conn) *Conn {
	t.Cleanup(func() { conn.Close() })
	return &Conn{conn, t, bufio.NewReader(conn)}
}

// Send writes one request.
func (c *Conn) Send(args ...string) {
	c.t.Helper()
	c.SendAll(args)
}

// SendAll writes requests as one pipeline.
func (c *Conn) SendAll(requests ...[]string) {
	c.t.Helper()
	var data []byte
	for _, args := range requests {
		words := make([][]byte, len(args))
		for i, arg := range args {
			words[i] = []byte(arg)
		}
		data = resp.AppendCommand(data, words...)
	}
	_, err := c.Write(data)
	require.NoError(c.t, err)
}

// Do sends one request and returns the bytes of the next reply.
func (c *Conn) Do(args ...string) string {
	c.t.Helper()
	c.Send(args...)
	return c.Receive()
}

// Receive returns the bytes of one whole reply or push.
func (c *Conn) Receive() string {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(Patience)))
	var reply strings.Builder
	for missing := 1; missing > 0; missing-- {
		line, err := c.reader.ReadString('\n')
		require.NoError(c.t, err, "after %q", reply.String())
		reply.WriteString(line)
		switch n, _ := strconv.Atoi(strings.TrimSpace(line[1:])); {
		case n < 0:
		case strings.Contains("*~>", line[:1]):
			missing += n
		case line[0] == '%':
			missing += 2 * n
		case line[0] == '$' || line[0] == '=':
			_, err = io.CopyN(&reply, c.reader, int64(n)+2)
			require.NoError(c.t, err)
		}
	}
	return reply.String()
}

// ReceiveRest returns all that arrives until the server closes the connection.
func (c *Conn) ReceiveRest() string {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(Patience)))
	rest, err := io.ReadAll(c.reader)
	if timeout, ok := err.(net.Error); ok { //nolint:errorlint // Read returns it unwrapped.
		require.False(c.t, timeout.Timeout(), "the connection stayed open")
	}
	return string(rest)
}

// Say sends a command whose words hold no spaces, and returns its reply.
func (c *Conn) Say(line string) string {
	return strings.TrimSpace(c.Do(strings.Fields(line)...))
}
