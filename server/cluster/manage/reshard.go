package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"moonbase/server/consensus"
	"moonbase/server/sharding/directory"
)

// AddShard makes the empty nodes at addresses a new shard of the cluster of seed, and shares the slots evenly.
func (t *Tool) AddShard(ctx context.Context, seed string, addresses []string) error {
	first, err := t.reach(ctx, seed)
	if err != nil {
		return err
	}
	nodes, err := t.reachAll(ctx, addresses, len(addresses))
	if err == nil {
		err = t.addShard(ctx, first, nodes)
	}
	if err == nil {
		err = t.rebalance(ctx, seed, "")
	}
	if err != nil {
		return err
	}
	return t.awaitHealth(ctx, seed)
}

// addShard leaves the new shard without slots.
func (t *Tool) addShard(ctx context.Context, seed node, nodes []node) error {
	s, err := t.shardOf(seed)
	if err != nil {
		return err
	}
	first := nodes[0]
	if first.cluster == "" {
		if err := cmp.Or(t.checkMayJoin(ctx, first, seed), s.checkMaySplit(ctx)); err != nil {
			return err
		}
		t.say("Founding a shard on %s", first.address)
	}
	err = t.retry(ctx, func() error {
		leader, err := s.leader(ctx)
		if err != nil {
			return err
		}
		return t.send(ctx, first.address, "CLUSTER", "ADDSHARD", first.address, leader.address).Err()
	})
	if err == nil {
		nodes[0], err = t.reach(ctx, first.address)
	}
	if err != nil {
		return err
	}
	return t.createShard(ctx, nodes)
}

var otherDatabase = regexp.MustCompile(`(?m)^db([1-9]\d*):keys=[1-9]`)

// checkMaySplit returns the reason why a cluster of this shard alone should not get a second, or nil.
func (s *shard) checkMaySplit(ctx context.Context) error {
	leader, err := s.awaitLeader(ctx)
	if err != nil {
		return err
	}
	if layout, err := s.layoutOf(ctx, leader.address); err != nil || len(layout.Directory.Current()) > 1 {
		return err
	}
	keyspace, err := s.ask(ctx, leader.address, "INFO", "keyspace").Text()
	if err != nil {
		return err
	}
	if found := otherDatabase.FindStringSubmatch(keyspace); found != nil {
		return fmt.Errorf("database %s has keys, and a cluster of several shards has only database 0", found[1])
	}
	var crossed []string
	for _, m := range leader.members {
		list, err := s.ask(ctx, m.address, "CLUSTER", "CROSSSLOT").Slice()
		if err != nil && (m.online || !passes(err)) {
			return err
		}
		for _, c := range list {
			crossed = append(crossed, fmt.Sprintf("  %s %q, %d times on %s", field[string](c, "kind"), field[string](c, "name"), field[int64](c, "count"), m.address))
		}
	}
	if crossed == nil {
		return nil
	}
	s.say("These have used keys of several slots at once. With a second shard they get errors:\n%s", strings.Join(crossed, "\n"))
	if !s.Force {
		return errors.New("nothing was changed. Give those keys a common {tag} and send each member CLUSTER CROSSSLOT RESET, or add --force")
	}
	return nil
}

// RemoveShard moves away the slots of the shard that has a member with this ID or address, and then takes it out of
// the cluster of seed. With Force, a shard that has no slots need not answer.
func (t *Tool) RemoveShard(ctx context.Context, seed, who string) error {
	layout, err := t.reachLayout(ctx, seed)
	if err != nil {
		return err
	}
	leaving, found := layout.Directory.Find(who)
	others := slices.DeleteFunc(layout.Directory.Current(), func(s directory.Shard) bool { return s.ID == leaving.ID })
	switch {
	case layout.Cluster == "" || len(others) == 0:
		return errors.New("the cluster has only one shard")
	case !found:
		return fmt.Errorf("%.100q is neither the ID nor the address of a member. See: moonbase cluster status %s", who, seed)
	}
	decider := leaving
	if _, err := t.leaderOf(ctx, leaving); err != nil && t.Force || leaving.Removed {
		// Whoever has given it slots knows that. And it can take none while it is down.
		if layout.Directory, err = t.mergeLeaders(ctx, others); err != nil {
			return err
		}
		if owned := layout.Directory.SlotsOf(leaving.ID); !owned.IsEmpty() {
			return fmt.Errorf("the shard has %d slots, and no leader to move them. See: moonbase cluster recover", owned.Len())
		}
		decider = others[0]
	} else if err := t.rebalance(ctx, seed, leaving.ID); err != nil {
		return err
	}
	if err := t.atLeader(ctx, decider, "CLUSTER", "REMOVESHARD", leaving.ID); err != nil {
		return err
	}
	leader, err := t.awaitLeaderOf(ctx, others[0])
	if err != nil {
		return err
	}
	err = t.retry(ctx, func() error {
		now, err := t.layoutOf(ctx, leader.address)
		if listed, _ := now.Directory.Shard(leaving.ID); err == nil && !listed.Removed {
			return notYet{errors.New("the other shards have yet to hear of the removal")}
		}
		return err
	})
	if err == nil {
		err = t.awaitHealth(ctx, leader.address)
	}
	if err == nil {
		t.say("The shard %s has been removed. Its nodes redirect clients until you stop them.", leaving.ID)
	}
	return err
}

// rebalance moves slots until each shard has its share, and the one with the ID leaving has none.
func (t *Tool) rebalance(ctx context.Context, seed, leaving string) error {
	for {
		layout, err := t.reachLayout(ctx, seed)
		if err != nil {
			return err
		}
		d, err := t.mergeLeaders(ctx, layout.Directory.Current())
		if err != nil {
			return err
		}
		moves, done, total := d.Plan(leaving), 0, 0
		for _, move := range moves {
			total += move.Slots.Len()
		}
		if total == 0 {
			return nil
		}
		for _, move := range moves {
			from, _ := d.Shard(move.From)
			to, _ := d.Shard(move.To)
			t.say("Moving %d slots from the shard of %s to that of %s", move.Slots.Len(), from.Leader().Address, to.Leader().Address)
			for left := move.Slots; !left.IsEmpty(); {
				batch := directory.Batch(left, directory.BatchSlots)
				if err := t.atLeader(ctx, from, "CLUSTER", "MOVESLOTS", to.ID, batch.String()); err != nil {
					return err
				}
				left, done = left.Minus(batch), done+batch.Len()
				t.say("  %d of %d slots have moved", done, total)
			}
		}
	}
}

// atLeader has a shard's leader run a command that can be repeated. It waits for as long as that node leads.
func (t *Tool) atLeader(ctx context.Context, listed directory.Shard, command ...any) error {
	return t.retry(ctx, func() error {
		leader, err := t.leaderOf(ctx, listed)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		done := make(chan error, 1)
		go func() { done <- t.send(ctx, leader.address, command...).Err() }()
		for began, ticks := time.Now(), time.Tick(attemptTime); ; {
			select {
			case err := <-done:
				return err
			case <-ticks:
			}
			if now, err := t.inspect(ctx, leader.address); err != nil || now.role != consensus.Leader {
				return notYet{fmt.Errorf("%s no longer leads", leader.address)}
			}
			t.say("  still at work (%s)", time.Since(began).Round(time.Second))
		}
	})
}
