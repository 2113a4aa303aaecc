package consensus_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs"
	"moonbase/persistence/vfs/vfstest"
	"moonbase/server/shardtest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first round of faults")
	rounds    = flag.Uint64("rounds", 3, "how many rounds of faults to run")
)

func init() { logging.Disable() } // go-redis reports each refused connection.

// The seed decides the faults and the requests, but not how goroutines are scheduled.
func TestAShardIsLinearizableUnderFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*rounds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			shard := shardtest.New(t, "--auto-aof-rewrite-min-size", "40kb", "--modules-dir", modulesDir)
			first := shard.NewNode()
			if seed%2 == 1 { // The IDs are then ahead of every clock, and only the log keeps them rising.
				ids := fmt.Append(nil, time.Now().Add(100*time.Hour).UnixMicro())
				require.NoError(t, vfs.Replace(first.Disk(), filepath.Join(first.Dir, "moonbase.ids"), vfs.Content(ids)))
			}
			shard.Create(first, 3)
			n := &nemesis{t: t, Shard: shard, random: rand.New(rand.NewPCG(seed, 0)), history: startHistory(shard, seed)}
			defer n.history.stop()
			for _, i := range n.random.Perm(len(faults)) {
				n.inject(i)
			}
			n.history.check(t)
			for line := range strings.Lines(shard.Log()) {
				require.NotContains(t, line, "cannot apply the log")
				if strings.Contains(line, "stopped taking part") {
					require.Contains(t, line, syscall.EIO.Error(), "only a broken disk may halt a member")
				}
			}
		})
	}
}

// nemesis brings about one fault at a time, and then lets the shard recover.
type nemesis struct {
	*shardtest.Shard
	t       *testing.T
	random  *rand.Rand
	history *history
	// members are those of the shard, with the leader first, as of the fault's start.
	members []*shardtest.Node
}

var faults = []struct {
	name   string
	inject func(*nemesis)
}{
	{"kill the leader", func(n *nemesis) { n.members[0].Kill() }},
	{"kill the leader when it has only handed out IDs", func(n *nemesis) {
		defer n.history.hush()()
		for range 3 {
			n.history.try(n.members[0], request{kind: "id", key: "id"})
		}
		n.members[0].Kill()
		n.history.try(n.Leader(), request{kind: "id", key: "id"})
	}},
	{"cut the power in the middle of a rewrite", func(n *nemesis) {
		victim := n.anyMember()
		victim.FailDiskAfter(n.random.IntN(60))
		victim.Do("BGREWRITEAOF")
		n.wait(0.5)
		victim.CutPower(n.random)
	}},
	{"cut all power", func(n *nemesis) {
		defer n.history.loseClock()()
		for _, member := range n.members {
			member.Kill()
		}
		for _, member := range n.members {
			member.CutPower(n.random)
			n.skew(member)
		}
	}},
	{"cut the power of the only two with the last writes, and bring the follower back", func(n *nemesis) {
		defer n.history.loseClock()()
		n.Isolate(n.members[2])
		n.wait(0.5)
		n.members[1].Kill()
		n.members[0].CutPower(n.random)
		n.members[1].CutPower(n.random)
		n.Heal()
		n.members[1].Start()
		n.Leader()
	}},
	{"pause the leader", func(n *nemesis) {
		defer n.members[0].Pause()()
		n.Leader(n.members[0])
		n.wait(0.5)
	}},
	{"pause and isolate the leader, and resume it first", func(n *nemesis) {
		resume := n.members[0].Pause()
		defer resume()
		n.Isolate(n.members[0])
		n.history.try(n.Leader(n.members[0]), request{kind: "set", key: "string", value: "new"})
		resume()
		n.history.try(n.members[0], request{kind: "get", key: "string"})
	}},
	{"isolate the leader, and perhaps have it rewrite", func(n *nemesis) {
		n.Isolate(n.members[0])
		n.history.clients.Go(func() { n.history.try(n.members[0], request{kind: "add", key: "set", value: "isolated"}) })
		n.wait(0.1)
		if n.random.IntN(2) == 0 {
			n.members[0].Do("BGREWRITEAOF")
		}
		n.Leader(n.members[0])
	}},
	{"cut one way", func(n *nemesis) {
		from, to := n.members[:1], n.members[1:2+n.random.IntN(2)]
		if n.random.IntN(2) == 0 {
			from, to = to, from
		}
		for _, sender := range from {
			for _, receiver := range to {
				n.Cut(sender, receiver)
			}
		}
		n.wait(2)
	}},
	{"fill a disk", func(n *nemesis) {
		victim := n.members[n.random.IntN(2)]
		fillDisk(victim)
		defer victim.Disk().SetHook(nil)
		n.wait(2)
	}},
	{"leave a follower behind a rewrite and a restart", func(n *nemesis) {
		defer n.history.loseClock()()
		n.members[2].CutPower(n.random)
		for _, member := range n.members[:2] {
			member.Do("BGREWRITEAOF")
		}
		n.wait(1)
		for _, member := range n.members[:2] {
			member.Kill()
			member.Start()
		}
	}},
	{"hand over", func(n *nemesis) { n.members[1].Do("CLUSTER", "FAILOVER") }},
	{"replace a member while its leader is cut off", func(n *nemesis) {
		old, fresh := n.anyMember(), n.NewNode()
		fresh.Start()
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(1+n.random.IntN(60))*time.Millisecond)
		defer cancel()
		n.members[0].Client().Do(ctx, "CLUSTER", "REPLACEMEMBER", old.Addr, fresh.Addr)
		n.Isolate(n.members[0])
		n.wait(2)
		n.Heal()
		n.Await("the member is replaced", func() bool { return n.Operate("CLUSTER", "REPLACEMEMBER", old.Addr, fresh.Addr) == nil })
		old.Kill()
		n.members[slices.Index(n.members, old)] = fresh
	}},
}

func (n *nemesis) inject(fault int) {
	leader := n.Leader()
	n.members = append([]*shardtest.Node{leader}, n.Running(leader)...)
	for _, member := range n.members {
		n.skew(member)
	}
	n.Note("fault: "+faults[fault].name, "members", fmt.Sprint(n.members))
	faults[fault].inject(n)
	n.wait(0.5)
	n.Heal()
	for _, member := range n.members {
		member.Start()
	}
	n.AwaitReady()
	n.history.endFault()
}

func (n *nemesis) anyMember() *shardtest.Node { return n.members[n.random.IntN(len(n.members))] }

func (n *nemesis) skew(member *shardtest.Node) {
	member.SetSkew(time.Duration(n.random.IntN(7200)-3600) * time.Second)
}

// wait lets from one to two times so many election timeouts pass.
func (n *nemesis) wait(timeouts float64) {
	time.Sleep(time.Duration(timeouts * (1 + n.random.Float64()) * float64(shardtest.Timeout)))
}

func fillDisk(n *shardtest.Node) {
	n.Disk().SetHook(func(op, _ string, _ func(*rand.Rand) *vfstest.FS) error {
		if op == "write" || op == "reserve" || op == "create" {
			return syscall.ENOSPC
		}
		return nil
	})
}
