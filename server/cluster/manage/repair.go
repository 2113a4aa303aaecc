package manage

import (
	"context"
	"errors"
	"fmt"

	"moonbase/server/consensus"
)

// Replace puts the empty node at address in the place of old, the ID or address of a member, alive or dead.
// seed is any member of the cluster.
func (t *Tool) Replace(ctx context.Context, seed, old, address string) error {
	first, err := t.reach(ctx, seed)
	if err != nil {
		return err
	}
	s, err := t.shardOf(first)
	if err != nil {
		return err
	}
	newcomer, err := t.reachNewcomer(ctx, address)
	if err != nil {
		return err
	}
	leader, err := s.awaitLeader(ctx)
	if err != nil {
		return err
	}
	leaving, found := leader.find(old, newcomer.id)
	switch added := leader.votes(newcomer.id); {
	case !found && added:
		t.say("%s is a member already, and there is no other at %s", address, old)
		return nil
	case !found:
		return fmt.Errorf("%.100q is neither the ID nor the address of a member. See: moonbase cluster status %s", old, seed)
	case added && len(leader.members)%2 == 1:
		// A run that was cut short leaves a shard of the usual size with an even number of members.
		return fmt.Errorf("%s is a member already. To go on with one member fewer, send the leader: CLUSTER REMOVEMEMBER %s", address, leaving.id)
	}
	if err := t.checkMayJoin(ctx, newcomer, leader); err != nil {
		return err
	}
	t.say("Adding %s, and then removing %s at %s", address, leaving.id, leaving.address)
	if err := s.admit(ctx, newcomer, "CLUSTER", "REPLACEMEMBER", leaving.id, address); err != nil {
		return err
	}
	t.say("%s has taken the place of %s. If that node still runs, stop it.", address, leaving.id)
	return nil
}

// Recover makes the member at address a cluster of one, when a majority is gone for good.
// Unless the user has accepted the loss, it only says what that would mean.
func (t *Tool) Recover(ctx context.Context, address string, accepted bool) error {
	survivor, err := t.reach(ctx, address)
	if err != nil {
		return err
	}
	s, err := t.shardOf(survivor)
	if err != nil {
		return err
	}
	if len(survivor.members) == 1 && survivor.votes(survivor.id) {
		t.say("%s is a cluster of one already", address)
		return t.awaitHealth(ctx, address)
	}
	if leader, err := s.leader(ctx); err == nil {
		return fmt.Errorf("the majority is not lost, as %s leads it. See: moonbase cluster replace", leader.address)
	}
	running := 0
	for _, r := range t.report(ctx, survivor, survivor.cluster) {
		if r.err == nil && r.node.id != survivor.id && r.node.role != consensus.Outsider {
			running++
		}
	}
	t.say(`
WARNING: recovery makes a new cluster of %s alone.
Acknowledged writes that only the other members hold are LOST, and fencing tokens can be handed out again.
If a majority of them ever runs again, there are two clusters, and a lock can have TWO HOLDERS.
Empty their folders before they start.
`, address)
	switch {
	case running > 0:
		return errors.New("other members still run. Keep the one with the highest commit, and stop the rest")
	case !accepted:
		return errors.New("nothing was changed. To go ahead, add --accept-data-loss")
	}
	if err := t.await(ctx, address, "CLUSTER", "RECOVER", "ACCEPT-DATA-LOSS"); err != nil {
		return err
	}
	t.say("Recovered. Add empty nodes with: moonbase cluster create %s NEW NEW", address)
	return t.awaitHealth(ctx, address)
}
