package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

var syncAlways = []string{"--appendonly", "yes", "--appendfsync", "always"}

func init() {
	groups = append(groups,
		group{name: "cluster writes", unit: "wall µs", compare: inTurn(replicatedWrites), rows: []row{
			set,
			{name: window.name + byScript, command: window.command},
			{name: "RATELIMIT.FIXED", command: "ratelimit.fixed.lua 100 60000"},
			{name: "LOCK pair", command: "lock.acquire.lua me 30000; lock.release.lua me"},
			{name: "HSET with an index", command: "HSET " + key + " city " + anyCity, module: indexTrigger},
		}},
		group{name: "cluster reads", unit: "wall µs", against: "standalone", compare: inTurn(readsOnLeader), rows: []row{
			{name: get.name, command: get.command, setup: get.setup, items: 3e5},
		}},
		group{name: "cluster failover", unit: "seconds", compare: inTurn(failoverTime), rows: []row{{name: "kill -9"}}},
	)
}

// anyCity differs from call to call, so that each changes the index.
const anyCity = "__rand_city__"

// nodes are the servers of one measurement. The first takes the writes.
type nodes []*server

func (n *nodes) add(program string, moonbase bool, options ...string) error {
	s, err := start(program, moonbase, false, slices.Concat(syncAlways, options))
	if err == nil {
		*n = append(*n, s)
	}
	return err
}

// await polls until done reports true.
func await(what string, done func() bool) error {
	for began := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			return errors.New("gave up waiting for " + what)
		}
	}
	return nil
}

// startShard starts three members of Moonbase, on their default timeout.
func (n *nodes) startShard(program string, r row) error {
	create := []string{"cluster", "create"}
	for i := range 3 {
		if err := n.add(program, true, "--cluster-enabled", "yes"); err != nil {
			return err
		}
		if err := (*n)[i].withModule(r); err != nil {
			return err
		}
		create = append(create, (*n)[i].Options().Addr)
	}
	if err := runQuietly(exec.Command(program, create...)); err != nil {
		return err
	}
	return (*n)[0].Do(ctx, "CLUSTER", "HANDOVER", create[2]).Err() // This only checks that the first leads.
}

// startReplicated starts a peer with two replicas.
func (n *nodes) startReplicated(program string) error {
	if err := n.add(program, false, syncAtOnce...); err != nil {
		return err
	}
	primary := (*n)[0]
	for range 2 {
		if err := n.add(program, false, "--replicaof", "127.0.0.1", primary.port); err != nil {
			return err
		}
	}
	return await("the replicas", func() bool { return primary.storesOn(2) })
}

// storesOn reports whether a write reaches the disks of so many replicas.
func (s *server) storesOn(replicas int64) bool {
	pipeline := s.Pipeline()
	pipeline.Set(ctx, "k", "", 0)
	stored := pipeline.Do(ctx, "WAITAOF", 1, replicas, 100)
	_, _ = pipeline.Exec(ctx) // An error shows in stored.
	counts, _ := stored.Int64Slice()
	return len(counts) == 2 && counts[1] >= replicas
}

// replicatedWrites has 50 clients each wait until a request is on two disks of three. For
// that, the peers get WAITAOF 1 1 in the same packet, and scripts in the place of modules.
func replicatedWrites(n *nodes, program string, moonbase bool, r row) (cost float64, err error) {
	if moonbase {
		err = n.startShard(program, r)
	} else {
		err = n.startReplicated(program)
	}
	if err != nil {
		return 0, err
	}
	s := (*n)[0]
	if !moonbase && r.module == indexTrigger {
		r.command = "EVALSHA " + s.ScriptLoad(ctx, indexScript).Val() + " 1 " + key + " " + anyCity
	}
	sequence, err := s.sequence(r)
	if err != nil {
		return 0, err
	}
	wires, err := s.dial(50)
	if err != nil {
		return 0, err
	}
	send := func(w wire) error {
		chosen := map[string]string{key: fmt.Sprintf("k:%012d", rand.IntN(100_000)), anyCity: fmt.Sprint(rand.IntN(1000))}
		for _, words := range sequence {
			words = slices.Clone(words)
			for i, word := range words {
				words[i] = cmp.Or(chosen[word], word)
			}
			request := appendRequest(make([]byte, 0, 256), words...)
			if !moonbase {
				request = appendRequest(request, "WAITAOF", "1", "1", "0")
			}
			if err := exchange([]wire{w}, [][]byte{endPipeline(request)}, true); err != nil {
				return err
			}
		}
		return nil
	}
	if _, err := wallPerSend(wires, *seconds/3, send); err != nil { // The warm-up.
		return 0, err
	}
	return wallPerSend(wires, *seconds, send)
}

// wallPerSend has each wire call send over and over, and returns the microseconds from one call's end to the next.
func wallPerSend(wires []wire, seconds float64, send func(wire) error) (float64, error) {
	var sent atomic.Int64
	var clients sync.WaitGroup
	failures, began := make([]error, len(wires)), time.Now()
	for i, w := range wires {
		clients.Go(func() {
			for ; failures[i] == nil && time.Since(began).Seconds() < seconds; sent.Add(1) {
				failures[i] = send(w)
			}
		})
	}
	clients.Wait()
	return float64(time.Since(began).Microseconds()) / float64(sent.Load()), cmp.Or(failures...)
}

func readsOnLeader(n *nodes, program string, inCluster bool, r row) (cost float64, err error) {
	if inCluster {
		err = n.startShard(program, r)
	} else {
		err = n.add(program, true)
	}
	if err != nil {
		return 0, err
	}
	return wallPerCall(1)((*n)[0], r)
}

// failoverTime is from the kill of the server that takes a key's writes until another acknowledges one.
func failoverTime(n *nodes, program string, moonbase bool, r row) (_ float64, err error) {
	if moonbase {
		err = n.startShard(program, r)
	} else {
		err = n.startGossipCluster(program)
	}
	if err == nil {
		err = (*n)[0].Set(ctx, "k", "", 0).Err()
	}
	if err != nil {
		return 0, err
	}
	var survivors []*redis.Client
	for _, s := range (*n)[1:] {
		survivors = append(survivors, redis.NewClient(&redis.Options{Addr: s.Options().Addr, MaxRetries: -1}))
		defer survivors[len(survivors)-1].Close()
	}
	time.Sleep(rand.N(500 * time.Millisecond)) // So that the kill is not in step with the heartbeats.
	began := time.Now()
	if err := (*n)[0].cmd.Process.Kill(); err != nil {
		return 0, err
	}
	err = await("a failover", func() bool {
		return slices.ContainsFunc(survivors, func(c *redis.Client) bool { return c.Set(ctx, "k", "", 0).Err() == nil })
	})
	return time.Since(began).Seconds(), err
}

// startGossipCluster starts the smallest Redis Cluster that can fail over: three masters, and a replica of the first.
func (n *nodes) startGossipCluster(program string) error {
	if err := n.startMasters(program, [][]any{{2, 16383}, {0, 0}, {1, 1}, nil}, append(syncAtOnce, "--cluster-node-timeout", "1000")...); err != nil {
		return err
	}
	primary, replica := (*n)[0], (*n)[3]
	if err := await("the nodes to meet", func() bool { return replica.ClusterReplicate(ctx, primary.ClusterMyID(ctx).Val()).Err() == nil }); err != nil {
		return err
	}
	return await("the cluster to agree", func() bool {
		return primary.storesOn(1) && !slices.ContainsFunc(*n, func(s *server) bool {
			return !strings.Contains(s.ClusterInfo(ctx).Val(), "cluster_state:ok") || !strings.Contains(s.ClusterNodes(ctx).Val(), "slave")
		})
	})
}

// startMasters starts a node of a Redis Cluster for each range of slots, and has them meet.
func (n *nodes) startMasters(program string, ranges [][]any, options ...string) error {
	for i, slots := range ranges {
		bus, err := freePort()
		if err == nil {
			err = n.add(program, false, append(options, "--cluster-enabled", "yes", "--cluster-port", bus)...)
		}
		if err == nil && slots != nil {
			err = (*n)[i].Do(ctx, append([]any{"CLUSTER", "ADDSLOTSRANGE"}, slots...)...).Err()
		}
		for _, other := range (*n)[:i] {
			if err == nil {
				err = other.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", (*n)[i].port, bus).Err()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
