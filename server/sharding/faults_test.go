package sharding_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs"
	"moonbase/server/sharding"
	"moonbase/server/shardtest"
	"moonbase/server/slots"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first round of faults")
	rounds    = flag.Uint64("rounds", 1, "how many rounds of faults to run")
)

// moveSteps are in order. The target reports "owned", and the source the rest.
var moveSteps = []string{"begun", "copied", "held", "ready", "released", "owned", "deleted"}

// The seed decides the faults and the requests, but not how goroutines are scheduled.
func TestMovesLoseNothingUnderFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*rounds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := shardtest.New(t, "--auto-aof-rewrite-min-size", "100kb")
			first := s.NewNode()
			// The tokens are ahead of every clock, so only what a move carries keeps them rising.
			ids := fmt.Append(nil, time.Now().Add(100*time.Hour).UnixMicro())
			require.NoError(t, vfs.Replace(first.Disk(), filepath.Join(first.Dir, "moonbase.ids"), vfs.Content(ids)))
			s.Create(first, 3)
			c, random := s.Split(2), rand.New(rand.NewPCG(seed, 0))
			w := startWorkload(t, c, seed)
			defer w.stop()
			for _, i := range random.Perm(2 * len(moveSteps)) {
				moveWithFault(t, c, w, random, moveSteps[i/2], i%2 == 0)
			}
			w.check()
			require.NotContains(t, c.Log(), "cannot apply the log")
		})
	}
}

// moveWithFault moves the workload's slots to the other shard. One of the two leaders fails after a step.
func moveWithFault(t *testing.T, c *shardtest.Cluster, w *workload, random *rand.Rand, step string, atSource bool) {
	from := c.Owner(w.tags[0].slot)
	shard := c.Shards[from]
	if !atSource {
		shard = c.Shards[1-from]
	}
	fault := []string{"kill", "cut the power", "isolate", "cut the power of all"}[random.IntN(4)]
	var struck atomic.Pointer[shardtest.Node]
	var once sync.Once
	c.OnMoveStep(func(_ *shardtest.Node, done string) {
		for _, n := range shard {
			if done != step || struck.Load() != nil || n.Info()["raft_role"] != "leader" {
				continue
			}
			once.Do(func() {
				c.Note("fault: "+fault, "step", step, "source", atSource, "leader", n)
				defer struck.Store(n)
				switch fault {
				case "isolate":
					c.Isolate(n)
				case "cut the power of all":
					for _, member := range shard {
						member.Kill()
					}
				default:
					n.Kill()
				}
			})
		}
	})
	target := c.Shards[1-from][0].Addr
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go c.LeaderOf(from).Client().Do(ctx, "CLUSTER", "MOVESLOTS", target, w.slots.String())
	// A busy machine can bring about an election, and so no leader to strike.
	for began := time.Now(); struck.Load() == nil && time.Since(began) < 30*shardtest.Timeout; {
		time.Sleep(time.Millisecond)
	}
	c.OnMoveStep(nil)
	once.Do(func() { t.Log("no leader was struck after the step", step) })
	for _, n := range shard {
		if fault == "cut the power of all" || fault == "cut the power" && n == struck.Load() {
			n.CutPower(random)
		}
	}
	if fault == "cut the power of all" {
		startAll(shard)
	}
	w.awaitProgress() // With no help from the operator, and perhaps with the leader still gone.
	c.Heal()
	startAll(shard)
	require.NoError(t, c.OperateOn(from, "CLUSTER", "MOVESLOTS", target, w.slots.String()))
	c.AwaitSettled()
	require.Equal(t, 1-from, c.Owner(w.tags[0].slot))
	require.False(t, t.Failed())
}

func startAll(nodes []*shardtest.Node) {
	for _, n := range nodes {
		n.Start()
	}
}

// workload has clients use some slots, each through any node, and checks every reply.
type workload struct {
	t       *testing.T
	c       *shardtest.Cluster
	tags    []*tag
	slots   slots.Set
	pools   map[*shardtest.Node]*redis.Client
	stopped atomic.Bool
	clients sync.WaitGroup
}

// tag is the keys of one slot.
type tag struct {
	name         string
	slot         int
	count, token rising
	// added has the keys whose writing was acknowledged, and deleted those whose deletion was.
	added, deleted sync.Map
	answered       atomic.Int64
}

// rising is a number that no reply may show lower than an earlier reply did.
type rising struct {
	floor atomic.Int64
	given sync.Map
}

func (r *rising) check(t *testing.T, what string, floor, value int64, isNew bool) {
	assert.GreaterOrEqual(t, value, floor, "%s fell", what)
	if isNew {
		_, twice := r.given.LoadOrStore(value, true)
		assert.False(t, twice, "%s was %d twice", what, value)
	}
	for floor = r.floor.Load(); value > floor && !r.floor.CompareAndSwap(floor, value); {
		floor = r.floor.Load()
	}
}

func startWorkload(t *testing.T, c *shardtest.Cluster, seed uint64) *workload {
	w := &workload{t: t, c: c, pools: map[*shardtest.Node]*redis.Client{}}
	for _, n := range c.Nodes() {
		w.pools[n] = n.Client()
	}
	for _, name := range []string{"{b}", "{c}", "{f}"} { // The first shard has them.
		tag := &tag{name: name, slot: slots.Of([]byte(name))}
		w.tags = append(w.tags, tag)
		w.slots.Add(tag.slot)
		require.NoError(t, c.OperateOn(0, "LOCK.ACQUIRE", name+"held", "first", (1000*time.Hour).Milliseconds()))
	}
	for id := range 5 {
		w.clients.Go(func() { w.runClient(id, rand.New(rand.NewPCG(seed, uint64(1+id)))) })
	}
	w.clients.Go(w.watchOwners)
	return w
}

func (w *workload) runClient(id int, random *rand.Rand) {
	nodes := w.c.Nodes()
	at := nodes[0]
	for i := 0; !w.stopped.Load(); i++ {
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		tag := w.tags[random.IntN(len(w.tags))]
		err := w.request(w.pools[at], tag, fmt.Sprintf("%d.%d", id, i), random.IntN(6))
		_, refused := errors.AsType[redis.Error](err)
		switch to, moved := redis.IsMovedError(err); {
		case moved:
			at = w.c.At(to)
		case refused && !strings.HasPrefix(err.Error(), "CLUSTERDOWN"):
			assert.NoError(w.t, err)
		case err != nil || random.IntN(30) == 0:
			at = nodes[random.IntN(len(nodes))]
		default:
			tag.answered.Add(1)
		}
	}
}

func (w *workload) request(client *redis.Client, tag *tag, unique string, kind int) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*shardtest.Timeout)
	defer cancel()
	count, token := tag.count.floor.Load(), tag.token.floor.Load()
	number := func(args ...any) (int64, error) {
		n, err := client.Do(ctx, args...).Int64()
		if errors.Is(err, redis.Nil) {
			err = nil
		}
		return n, err
	}
	var n int64
	var err error
	switch key := tag.name + unique; kind {
	case 0:
		if n, err = number("INCR", tag.name+"count"); err == nil {
			tag.count.check(w.t, "a count", count, n, true)
		}
	case 1:
		if n, err = number("GET", tag.name+"count"); err == nil {
			tag.count.check(w.t, "a count that was read", count, n, false)
		}
	case 2:
		if n, err = number("LOCK.ACQUIRE", key, unique, 50); err == nil {
			tag.token.check(w.t, "a token", token, n, true)
		}
	case 3:
		if n, err = number("LOCK.ACQUIRE", tag.name+"held", unique, 50); err == nil {
			assert.Zero(w.t, n, "a held lock was granted")
		}
	case 4:
		if err = client.Set(ctx, key, unique, 0).Err(); err == nil {
			tag.added.Store(key, true)
		}
	case 5:
		for old := range tag.added.Range {
			if _, mine := tag.added.LoadAndDelete(old); mine && strings.HasSuffix(unique, "0") {
				if n, err = number("DEL", old); err == nil {
					assert.EqualValues(w.t, 1, n, "an acknowledged write is lost: %v", old)
					tag.deleted.Store(old, true)
				}
			} else if mine {
				tag.added.Store(old, true)
			}
			break
		}
		if err == nil {
			_, err = number("EXISTS", key)
		}
	}
	return err
}

// watchOwners asks one leader after another. Once a shard has served a slot, no former owner may.
func (w *workload) watchOwners() {
	var owner string
	var moves int64
	for slot := w.tags[0].slot; !w.stopped.Load(); time.Sleep(2 * time.Millisecond) {
		for _, pool := range w.pools {
			ctx, cancel := context.WithTimeout(context.Background(), shardtest.Timeout/2)
			pipeline := pool.Pipeline()
			pipeline.DBSize(ctx) // Only a leader answers this, once a majority has confirmed it.
			text := pipeline.Do(ctx, "CLUSTER", "DIRECTORY")
			pipeline.DBSize(ctx)
			_, err := pipeline.Exec(ctx)
			var layout sharding.Status
			if cancel(); err != nil || json.Unmarshal([]byte(text.Val().(string)), &layout) != nil || !layout.Served.Has(slot) {
				continue
			}
			ranges := layout.Directory.Ranges
			for len(ranges) > 1 && ranges[1].First <= slot {
				ranges = ranges[1:]
			}
			if r := ranges[0]; assert.True(w.t, r.Owner == layout.Shard && (r.Moves > moves || r.Owner == owner || owner == ""), "a slot has two owners: %v", layout) {
				owner, moves = r.Owner, r.Moves
			}
		}
	}
}

func (w *workload) awaitProgress() {
	for _, tag := range w.tags {
		goal := tag.answered.Load() + 10
		w.c.Await("clients are served", func() bool { return tag.answered.Load() > goal })
	}
}

func (w *workload) stop() {
	w.stopped.Store(true)
	w.clients.Wait()
}

// check looks at every member of the owner, and for keys that the other shard has kept.
func (w *workload) check() {
	w.stop()
	owner := w.c.Owner(w.tags[0].slot)
	for _, tag := range w.tags {
		require.Positive(w.t, tag.token.floor.Load())
		for _, n := range w.c.Shards[owner] {
			w.c.Await("each member has every acknowledged write", func() bool {
				keys, _ := n.Do("CLUSTER", "GETKEYSINSLOT", tag.slot, 1<<20).StringSlice()
				for key := range tag.added.Range {
					if !slices.Contains(keys, key.(string)) {
						return false
					}
				}
				return !slices.ContainsFunc(keys, func(key string) bool { _, deleted := tag.deleted.Load(key); return deleted })
			})
		}
	}
	for _, n := range w.c.Shards[1-owner] {
		w.c.Await("the former owner has no key", func() bool { return storedKeys(n) == 0 })
	}
}
