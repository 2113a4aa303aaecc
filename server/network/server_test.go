package network_test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func write(t *testing.T, c *servertest.Conn, text string) {
	_, err := c.Write([]byte(text))
	require.NoError(t, err)
}

func TestInlineAndPipelinedRequestsMix(t *testing.T) {
	c := servertest.Start(t).Dial()
	write(t, c, "set k \"a b\"\r\n\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\nPING\nQUIT\r\nPING\r\n")
	assert.Equal(t, "+OK\r\n$3\r\na b\r\n+PONG\r\n+OK\r\n", c.ReceiveRest())
}

func TestBadRequestClosesItsConnectionAlone(t *testing.T) {
	s := servertest.Start(t)
	other := s.Dial()
	for request, want := range map[string]string{
		"*1\r\n$-2\r\n":        "invalid bulk length",
		"*1\r\n$536870913\r\n": "invalid bulk length",
		"*9999999999\r\n":      "invalid multibulk length",
		"*1\r\n\r\n":           "expected '$', got ' '",
	} {
		c := s.Dial()
		write(t, c, "PING\r\n"+request)
		assert.Equal(t, "+PONG\r\n-ERR Protocol error: "+want+"\r\n", c.ReceiveRest())
		assert.Equal(t, "+PONG\r\n", other.Do("PING"))
	}
}

// Many clients send a whole pipeline before they read. Were the server to wait
// for its own write, both would wait for ever.
func TestPipelineLargerThanTheSocketBuffers(t *testing.T) {
	c := servertest.Start(t).Dial()
	const requests = 400
	padding := strings.Repeat("x", 64<<10)
	for i := range requests {
		c.Send("ECHO", padding[i:])
	}
	require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	for i := range requests {
		require.Len(t, c.Receive(), len(padding)-i+len("$65536\r\n\r\n"))
	}
	assert.Empty(t, c.ReceiveRest())
}

func TestShutdownClosesIdleConnections(t *testing.T) {
	s := servertest.Start(t)
	c := s.Dial()
	require.Equal(t, "+PONG\r\n", c.Do("PING"))
	s.Stop()
	assert.Empty(t, c.ReceiveRest())
}
