//go:build soak

package main

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

var loadTime = flag.Duration("load", 10*time.Minute, "how long a cluster is kept under full load")

func TestSoakFullLoadCausesNoElection(t *testing.T) {
	c := startCluster(t)
	number := func(p *servertest.Process, field string) int {
		client := servertest.Client(t, p.Addr)
		defer client.Close()
		n, err := strconv.Atoi(servertest.InfoFields(t, client)[field])
		require.NoError(t, err, field)
		return n
	}
	leader := c.nodes[c.leader()]
	firstTerm, value := number(leader, "raft_term"), strings.Repeat("v", 100)
	client := redis.NewClient(&redis.Options{Addr: leader.Addr, PoolSize: 50, MaxRetries: -1, ReadTimeout: servertest.Patience})
	defer client.Close()

	end := time.Now().Add(*loadTime)
	var writes atomic.Int64
	var clients sync.WaitGroup
	for i := range 50 {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, uint64(i))); time.Now().Before(end) && !t.Failed(); writes.Add(16) {
				pipeline := client.Pipeline()
				for range 16 {
					pipeline.Set(t.Context(), "k:"+strconv.Itoa(random.IntN(1_000_000)), value, 0)
				}
				_, err := pipeline.Exec(t.Context())
				assert.NoError(t, err)
			}
		})
	}
	for pause := min(*loadTime/4, 10*time.Second); time.Until(end) > 2*pause && !t.Failed(); {
		time.Sleep(pause)
		for _, p := range c.nodes { // These come on top of the rewrites that the log's growth brings about.
			conn := p.Dial()
			conn.Say("BGREWRITEAOF")
			conn.Close()
		}
	}
	clients.Wait()

	elections := 0
	for _, p := range c.nodes {
		elections = max(elections, number(p, "raft_term")-firstTerm)
		rewrites := number(p, "aof_rewrites")
		t.Logf("%s: %d rewrites", p.Addr, rewrites)
		assert.Positive(t, rewrites)
	}
	t.Logf("%d elections in %s, at %.0f writes a second", elections, *loadTime, float64(writes.Load())/loadTime.Seconds())
	assert.Zero(t, elections, leader.Log())
}
