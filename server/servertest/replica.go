package servertest

import (
	"net"
	"strings"

	"github.com/stretchr/testify/require"
)

// Info returns one field of INFO, or "" if there is none.
func (c *Conn) Info(field string) string {
	c.t.Helper()
	_, rest, _ := strings.Cut(c.Do("INFO"), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// AwaitInfo waits until a field of INFO has this value.
func (c *Conn) AwaitInfo(field, value string) {
	c.t.Helper()
	Await(c.t, field+" to be "+value, func() bool { return c.Info(field) == value })
}

// Follow makes the server a replica of the one at addr.
func (c *Conn) Follow(addr string) {
	c.t.Helper()
	host, port, err := net.SplitHostPort(addr)
	require.NoError(c.t, err)
	require.Equal(c.t, "+OK\r\n", c.Do("REPLICAOF", host, port))
}

// AwaitStream waits until the server has applied all that primary has to send.
func (c *Conn) AwaitStream(primary *Conn) {
	c.t.Helper()
	Await(c.t, "the replica to catch up", func() bool {
		require.NotEqual(c.t, "1", c.Info("master_link_halted"), c.Info("master_link_error"))
		return c.Info("master_link_status") == "up" && c.Info("master_replid") == primary.Info("master_replid") &&
			c.Info("master_repl_offset") == primary.Info("master_repl_offset")
	})
}
