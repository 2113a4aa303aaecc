package replication_test

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

const ok = "+OK\r\n"

// node is a server and a connection to it.
type node struct {
	*servertest.Server
	*servertest.Conn
}

func start(t *testing.T, args ...string) *node {
	s := servertest.Start(t, args...)
	return &node{s, s.Dial()}
}

// startReplica returns once the replica has all that its primary holds.
func startReplica(t *testing.T, primary *node, args ...string) *node {
	replica := start(t, args...)
	replica.Follow(primary.Addr)
	replica.AwaitStream(primary.Conn)
	return replica
}

func (n *node) restart() {
	n.Restart()
	n.Conn = n.Dial()
}

func (n *node) number(t *testing.T, field string) int {
	value, err := strconv.Atoi(n.Info(field))
	require.NoError(t, err, field)
	return value
}

func bulk(s string) string { return "$" + strconv.Itoa(len(s)) + "\r\n" + s + "\r\n" }

func command(words ...string) string {
	text := "*" + strconv.Itoa(len(words)) + "\r\n"
	for _, word := range words {
		text += bulk(word)
	}
	return text
}

// scriptedPrimary lets a test write the primary's side of the protocol.
type scriptedPrimary struct {
	net.Listener
	t *testing.T
}

var scriptedID = strings.Repeat("5", 40)

func listen(t *testing.T) scriptedPrimary {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return scriptedPrimary{listener, t}
}

// accept answers a replica's introduction, and returns its PSYNC.
func (p scriptedPrimary) accept() (link scriptedLink, psync string) {
	conn, err := p.Accept()
	require.NoError(p.t, err)
	link = scriptedLink{servertest.Wrap(p.t, conn), p.t}
	for psync = link.Receive(); !strings.Contains(psync, "PSYNC"); psync = link.Receive() {
		link.write(ok)
	}
	return link, psync
}

type scriptedLink struct {
	*servertest.Conn
	t *testing.T
}

func (l scriptedLink) write(texts ...string) {
	_, err := l.Write([]byte(strings.Join(texts, "")))
	require.NoError(l.t, err)
}

// snapshotOf returns the snapshot of a server that has run the requests.
func snapshotOf(t *testing.T, requests ...[]string) string {
	source := start(t)
	for _, request := range requests {
		require.NotRegexp(t, "^-", source.Do(request...))
	}
	require.Equal(t, ok, source.Do("REPLCONF", "rdb-only", "1"))
	source.Send("SYNC")
	_, snapshot, _ := strings.Cut(source.ReceiveRest(), "\r\n")
	return snapshot
}

// followScript returns an empty replica at offset 100 of a scripted history.
func followScript(t *testing.T) (*node, scriptedPrimary, scriptedLink) {
	replica, primary, snapshot := start(t), listen(t), snapshotOf(t)
	replica.Follow(primary.Addr().String())
	link, _ := primary.accept()
	link.write("+FULLRESYNC ", scriptedID, " 100\r\n$", strconv.Itoa(len(snapshot)), "\r\n", snapshot)
	replica.AwaitInfo("master_link_status", "up")
	return replica, primary, link
}
