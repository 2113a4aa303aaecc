package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"moonbase/server/servertest"
)

func TestClientsWaitForADescriptor(t *testing.T) {
	p := startServer(t, t.TempDir())
	p.Dial().Do("PING")
	pid := p.Cmd.Process.Pid
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	require.NoError(t, err)
	limit := uint64(len(open) + 4)
	require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))

	var clients []*servertest.Conn
	for range 20 {
		c := p.Dial()
		c.Send("PING")
		clients = append(clients, c)
	}
	servertest.Await(t, "the descriptors to run out", func() bool { return strings.Contains(p.Log(), "cannot accept") })
	for _, c := range clients {
		assert.Equal(t, "+PONG\r\n", c.Receive())
		c.Close()
	}
}
