package network_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// The end of a connection can arrive with its last request, in one event.
func TestAHangUpRightAfterARequestIsNoticed(t *testing.T) {
	s := servertest.Start(t)
	for range 100 {
		c := s.Dial()
		write(t, c, "PING\r\n")
		require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
		require.Equal(t, "+PONG\r\n", c.ReceiveRest())
	}
}

// MIGRATE waits for its target, and tells nobody that it does.
func TestStuckRequestsHoldUpNoOtherClient(t *testing.T) {
	target, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer target.Close()
	host, port, _ := net.SplitHostPort(target.Addr().String())
	s := servertest.Start(t)
	other := s.Dial()

	stuck := map[*servertest.Conn]net.Conn{}
	for i := range runtime.GOMAXPROCS(0) + 1 {
		c, key := s.Dial(), fmt.Sprint("key", i)
		c.Do("SET", key, "value")
		c.Send("MIGRATE", host, port, key, "0", "60000")
		stuck[c], err = target.Accept()
		require.NoError(t, err)
		assert.Equal(t, "+PONG\r\n", other.Do("PING"))
	}
	for c, link := range stuck {
		link.Close()
		assert.Regexp(t, "^-IOERR", c.Receive())
		assert.Equal(t, "+PONG\r\n", c.Do("PING"))
	}
}

// Clients move between workers and goroutines as their requests run long, wait for
// locks or the disk, block, and outgrow their buffers.
func TestEveryClientGetsEveryReplyInOrder(t *testing.T) {
	const clients, batches = 24, 30
	s := servertest.Start(t, "--appendfsync", "always")
	var running sync.WaitGroup
	for client := range clients {
		c, key := s.Dial(), fmt.Sprint("count", client)
		running.Go(func() {
			count := 0
			for batch := range batches {
				var requests [][]string
				var want strings.Builder
				add := func(reply string, request ...string) {
					requests = append(requests, request)
					want.WriteString(reply + "\r\n")
				}
				for range 1 + batch%4*client*3 {
					count++
					add(":"+strconv.Itoa(count), "INCR", key)
				}
				switch (client + batch) % 12 {
				case 0:
					add(":1", "EVAL", "redis.call('INCR', KEYS[1]) for i = 1, 2e4 do end return 1", "1", "shared")
				case 1:
					add(":0", "SREM", "{shared}set", "member")
				case 2:
					requests, count = nil, count-len(requests)
					want.Reset()
					add("+PONG", "PING")
				case 3:
					if client%3 == 0 {
						add("*2\r\n$4\r\nlist\r\n$1\r\nx", "BLPOP", "list", "0")
						go func() { _, _ = io.WriteString(s.Dial(), "RPUSH list x\r\n") }()
					}
				}
				c.SendAll(requests...)
				var got strings.Builder
				for range requests {
					got.WriteString(c.Receive())
				}
				if !assert.Equal(t, want.String(), got.String(), "client %d, batch %d", client, batch) {
					return
				}
			}
		})
	}
	running.Wait()
}

func TestAClientIsGoneOnceItsQuitIsAnswered(t *testing.T) {
	s := servertest.Start(t)
	publisher := s.Dial()
	for range 200 {
		c := s.Dial()
		c.Do("SUBSCRIBE", "news")
		require.Equal(t, "+OK\r\n", c.Do("QUIT"))
		require.Equal(t, ":0\r\n", publisher.Do("PUBLISH", "news", "late"))
	}
}
