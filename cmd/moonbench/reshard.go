package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func init() {
	groups = append(groups, group{name: "cluster reshard", unit: "seconds", compare: inTurn(reshardTime), rows: []row{
		{name: "100k keys", items: 1e5},
		{name: "1M keys", items: 1e6},
	}})
}

// reshardTime is how long a tool takes to give a third shard a third of the slots. Each shard is
// one node. Moonbase syncs its log, as it must. The peers keep none.
func reshardTime(n *nodes, program string, moonbase bool, r row) (_ float64, err error) {
	prepare := n.prepareGossipReshard
	if moonbase {
		prepare = n.prepareAddShard
	}
	tool, err := prepare(program)
	if err != nil {
		return 0, err
	}
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{(*n)[0].Options().Addr}, ReadTimeout: time.Minute})
	defer cluster.Close()
	for pipeline, i := cluster.Pipeline(), 1; i <= r.items; i++ {
		if pipeline.Set(ctx, fmt.Sprintf("k:%012d", i), value32, 0); i%10_000 == 0 {
			if _, err := pipeline.Exec(ctx); err != nil {
				return 0, err
			}
		}
	}
	began := time.Now()
	if err := runQuietly(tool); err != nil {
		return 0, err
	}
	took, total := time.Since(began), int64(0)
	for _, s := range *n {
		total += s.DBSize(ctx).Val()
	}
	if moved := (*n)[2].DBSize(ctx).Val(); total != int64(r.items) || moved < total*3/10 {
		return 0, fmt.Errorf("%d of %d keys are left, and %d have moved", total, r.items, moved)
	}
	return took.Seconds(), nil
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output[max(len(output)-2000, 0):])
	}
	return nil
}

// prepareAddShard starts two shards and an empty node, and returns the command to time.
func (n *nodes) prepareAddShard(program string) (*exec.Cmd, error) {
	var at []string
	for i := range 3 {
		if err := n.add(program, true, "--cluster-enabled", "yes"); err != nil {
			return nil, err
		}
		at = append(at, (*n)[i].Options().Addr)
	}
	err := runQuietly(exec.Command(program, "cluster", "create", "--members", "1", at[0], at[1]))
	return exec.Command(program, "cluster", "add-shard", at[0], at[2]), err
}

// prepareGossipReshard is prepareAddShard for a peer.
func (n *nodes) prepareGossipReshard(program string) (*exec.Cmd, error) {
	if err := n.startMasters(program, [][]any{{0, 8191}, {8192, 16383}, nil}, "--appendonly", "no"); err != nil {
		return nil, err
	}
	err := await("the cluster to agree", func() bool {
		return !slices.ContainsFunc(*n, func(s *server) bool {
			nodes := s.ClusterNodes(ctx).Val()
			return !strings.Contains(s.ClusterInfo(ctx).Val(), "cluster_state:ok") || strings.Count(nodes, "master") != len(*n)
		})
	})
	return exec.Command(filepath.Join(filepath.Dir(*client), "redis-cli"), "--cluster", "reshard", (*n)[0].Options().Addr, "--cluster-yes",
		"--cluster-from", "all", "--cluster-to", (*n)[2].ClusterMyID(ctx).Val(), "--cluster-slots", strconv.Itoa(16384/3)), err
}
