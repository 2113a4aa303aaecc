package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"moonbase/server/sharding"
	"moonbase/server/sharding/directory"
)

// This file finds and describes the shards of a cluster that has several.

// layoutOf returns the cluster as the node at address sees it.
func (t *Tool) layoutOf(ctx context.Context, address string) (layout sharding.Status, err error) {
	text, err := t.ask(ctx, address, "CLUSTER", "DIRECTORY").Text()
	if err == nil {
		err = json.Unmarshal([]byte(text), &layout)
	}
	return layout, err
}

// reachLayout is layoutOf the leader of a node that the user has named. That node may be behind.
func (t *Tool) reachLayout(ctx context.Context, seed string) (layout sharding.Status, err error) {
	n, err := t.reach(ctx, seed)
	if err != nil {
		return layout, err
	}
	s, err := t.shardOf(n)
	if err != nil {
		return layout, err
	}
	err = t.retry(ctx, func() error {
		leader, err := s.leader(ctx)
		if err == nil {
			layout, err = t.layoutOf(ctx, leader.address)
		}
		return err
	})
	return layout, err
}

// memberOf returns the first of a shard's members that answers.
func (t *Tool) memberOf(ctx context.Context, listed directory.Shard) (node, error) {
	for _, m := range listed.Members {
		if n, err := t.inspect(ctx, m.Address); err == nil && n.id == m.ID {
			return n, nil
		} else if err != nil && !passes(err) {
			return n, err
		}
	}
	return node{}, notYet{fmt.Errorf("no member of the shard of %s answers", listed.Leader().Address)}
}

func (t *Tool) leaderOf(ctx context.Context, listed directory.Shard) (node, error) {
	n, err := t.memberOf(ctx, listed)
	if err != nil {
		return n, err
	}
	return (&shard{t, n.cluster, []string{n.address}}).leader(ctx)
}

func (t *Tool) awaitLeaderOf(ctx context.Context, listed directory.Shard) (leader node, err error) {
	err = t.retry(ctx, func() error {
		leader, err = t.leaderOf(ctx, listed)
		return err
	})
	return leader, err
}

// mergeLeaders returns all that the leaders of these shards know.
func (t *Tool) mergeLeaders(ctx context.Context, shards []directory.Shard) (d directory.Directory, err error) {
	for _, listed := range shards {
		err := t.retry(ctx, func() error {
			leader, err := t.leaderOf(ctx, listed)
			if err != nil {
				return err
			}
			layout, err := t.layoutOf(ctx, leader.address)
			d = d.Merge(layout.Directory)
			return err
		})
		if err != nil {
			return d, err
		}
	}
	return d, nil
}

// statusOfShards describes each shard in the seed's layout, and returns what is amiss.
func (t *Tool) statusOfShards(ctx context.Context, seed sharding.Status) (problems []error) {
	var modules string
	for _, listed := range seed.Directory.Current() {
		owned := seed.Directory.SlotsOf(listed.ID)
		n, err := t.memberOf(ctx, listed)
		if err != nil {
			t.say("Shard %s\n  Slots: %s\n  %v", listed.ID, cmp.Or(owned.String(), "none"), err)
			problems = append(problems, err)
			continue
		}
		leader, more := t.statusOfShard(ctx, n, listed.ID)
		problems = append(problems, more...)
		t.say("  Slots: %s (%d)", cmp.Or(owned.String(), "none"), owned.Len())
		layout, err := t.layoutOf(ctx, cmp.Or(leader.address, n.address))
		if err != nil {
			problems = append(problems, err)
			continue
		}
		t.describeWork(layout)
		if modules = cmp.Or(modules, layout.Modules); modules != layout.Modules {
			t.say("  WARNING: these modules differ from the first shard's, so no slots can move between the two.")
		}
		if t.settled {
			problems = append(problems, t.checkSettled(ctx, leader, seed))
		}
	}
	return problems
}

func (t *Tool) describeWork(layout sharding.Status) {
	t.say("  Modules: %s", layout.Modules)
	if out := layout.Outgoing; !out.Slots.IsEmpty() {
		t.say("  Moving out: %s, to the shard %s", out.Slots.String(), out.To)
	}
	if in := layout.Incoming; !in.Slots.IsEmpty() {
		t.say("  Moving in: %s, from the shard %s", in.Slots.String(), in.From)
	}
	if !layout.Leftover.IsEmpty() {
		t.say("  Deleting the keys of %d slots that other shards have", layout.Leftover.Len())
	}
}

// checkSettled returns nil if each member of a leader's shard tells clients what the seed does, and has nothing left to do.
func (t *Tool) checkSettled(ctx context.Context, leader node, seed sharding.Status) error {
	for _, m := range leader.members {
		switch layout, err := t.layoutOf(ctx, m.address); {
		case err != nil:
			return err
		case layout.Directory.Digest() != seed.Directory.Digest() || layout.Served != seed.Directory.SlotsOf(layout.Shard) || layout.Silent > 0:
			return fmt.Errorf("%s has yet to hear from every shard", m.address)
		case !layout.Leftover.IsEmpty():
			return errors.New(m.address + " is deleting the keys that have moved")
		}
	}
	return nil
}
