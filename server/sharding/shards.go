package sharding

import (
	"context"
	"errors"
	"maps"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/raftlog"
	"moonbase/server/consensus"
	"moonbase/server/sharding/directory"
	"moonbase/server/slots"
)

// This file adds and removes shards, and describes them.

// Found makes this node, which is empty and which others reach at address, a new shard without
// slots. It joins the cluster of the leader at seed. A node that has done so is left as it is.
func (m *Manager) Found(ctx context.Context, address, seed string) error {
	if err := errors.Join(consensus.CheckAddress(address), consensus.CheckAddress(seed)); err != nil {
		return err
	}
	return m.operate(ctx, func() error {
		own, status := m.state.Load(), m.Node.Status()
		switch listed, _ := own.Directory.Shard(own.Shard); {
		case listed.Removed:
			return errors.New("this node's shard has been removed. Start it with an empty folder")
		case own.Cluster == "" && (status.Cluster != "" || !m.Host.Empty()):
			return errors.New("this node holds data, or is in a cluster. Start it with an empty folder")
		}
		cluster, err := m.askToJoin(ctx, seed)
		switch {
		case err != nil:
			return transient(err)
		case own.Cluster == "":
			err = m.bootstrap(ctx, directory.Member{ID: string(status.ID), Address: address}, cluster)
		case own.Cluster != cluster.Cluster:
			err = errors.New("this node belongs to another cluster. Start it with an empty folder")
		}
		if err == nil {
			m.Spread(ctx)
		}
		return err
	})
}

func (m *Manager) askToJoin(ctx context.Context, seed string) (response, error) {
	link, err := m.dial(ctx, newcomer, directory.Member{ID: newcomer, Address: seed})
	if err != nil {
		return response{}, err
	}
	defer link.close()
	return link.call(ctx, m.patience(0), request{Join: true})
}

// bootstrap puts the state into the Raft group's first snapshot, so that the shard never has all
// slots. The deployed modules come later, as to any shard that lacks them.
func (m *Manager) bootstrap(ctx context.Context, self directory.Member, cluster response) error {
	shards := cluster.Directory.Shards
	shard := directory.Shard{ID: string(raftlog.NewID()), Number: shards[len(shards)-1].Number + 1, Members: []directory.Member{self}}
	s := &state{Cluster: cluster.Cluster, Shard: shard.ID, Directory: cluster.Directory.With(shard), Settings: cluster.Stamps}
	delete(s.Settings, modulesSetting)
	err := m.Host.SetUsers(cluster.Users)
	if err == nil {
		err = m.Host.Exclusive(ctx, func() { m.setState(s) })
	}
	if err == nil {
		err = m.Node.Bootstrap(ctx, self.Address)
	}
	if err == nil {
		return m.updateDirectory(m.leadership.Load())
	}
	if m.Node.Status().Cluster == "" {
		err = errors.Join(err, m.Host.Exclusive(m.ctx, func() { m.setState(new(state)) }))
	}
	return err
}

// admitShard answers a node that asks to join. The first such makes this shard a cluster with a directory.
func (m *Manager) admitShard(l *leadership) (res response, err error) {
	s, err := m.update(l, func(s *state, _ *keyspace.Tx) error {
		if s.Cluster == "" {
			s.Cluster, s.Shard = string(raftlog.NewID()), string(m.Node.Status().Cluster)
			s.Directory = directory.New(m.describeShard(directory.Shard{ID: s.Shard}))
			m.stampChanges(s)
		}
		res.Users = m.Host.Users()
		return m.checkDatabases()
	})
	if err == nil {
		res.Cluster, res.Directory, res.Stamps = s.Cluster, s.Directory, maps.Clone(s.Settings)
	}
	return res, err
}

func (m *Manager) checkDatabases() error {
	for db := 1; db < m.Engine.Keyspace.Databases(); db++ {
		if keys, _ := m.Engine.Keyspace.Size(db); keys > 0 {
			return refuse("database %d has keys, and a cluster of several shards has only database 0", db)
		}
	}
	return nil
}

// find returns the shard with this ID, or with a member of this ID or address.
func (m *Manager) find(who string) (directory.Shard, error) {
	shard, found := m.view.Load().Find(who)
	if !found {
		return shard, refuse("%.100q is neither a shard nor a node of this cluster", who)
	}
	return shard, nil
}

// Remove takes a shard without slots out of the cluster. Its own leader can tell that none
// are on their way to it. Any other can remove one that is gone for good.
func (m *Manager) Remove(ctx context.Context, who string) error {
	_, err := m.update(m.leadership.Load(), func(s *state, _ *keyspace.Tx) error {
		shard, err := m.find(who)
		if err != nil {
			return err
		}
		known, _ := m.committed()
		s.learn(known)
		if owned := s.Directory.SlotsOf(shard.ID); !owned.IsEmpty() {
			return refuse("the shard has %d slots. See: moonbase cluster remove-shard", owned.Len())
		}
		if shard.ID == s.Shard && s.Import.Attempt != "" {
			return TryAgainError{errors.New("slots are on their way to this shard")}
		}
		shard.Removed = true
		s.learn(directory.Directory{Shards: []directory.Shard{shard}})
		return nil
	})
	if err == nil {
		m.Spread(ctx)
	}
	return err
}

// AwaitOwner returns once this node knows that the shard of who has a slot.
func (m *Manager) AwaitOwner(ctx context.Context, slot int, who string) error {
	for began := time.Now(); ; {
		shard, err := m.find(who)
		if err != nil || m.view.Load().Owner(slot) == shard.ID {
			return err
		}
		if time.Since(began) > m.timeouts(4) || !pause(ctx, time.Millisecond) {
			return refuse("another shard has slot %d. Only SETSLOT MIGRATING, sent to its leader, moves it", slot)
		}
	}
}

// TryAgainError is a failure that should pass.
type TryAgainError struct{ error }

// transient marks an error that is neither a refusal nor the end of a leadership.
func transient(err error) error {
	if _, deposed := errors.AsType[consensus.NotLeaderError](err); deposed || isRefusal(err) {
		return err
	}
	return TryAgainError{err}
}

// Counts are about the moves from this node, since it started.
type Counts struct {
	Slots, Keys, FailedAttempts int64
	// LongestHold is the most that a slot's requests have had to wait.
	LongestHold time.Duration
}

// Status is the cluster as one node sees it.
type Status struct {
	// Cluster and Shard are empty, as is Directory, until there has been a second shard.
	Cluster, Shard string
	Directory      directory.Directory
	// Served are the slots that this node's copy of its shard's log gives that shard.
	Served slots.Set
	// Outgoing and Incoming have no slots unless a move is under way.
	Outgoing, Incoming directory.Move
	// Leftover are slots whose keys have yet to be deleted.
	Leftover slots.Set
	// Modules is the digest of the modules, and Settings that of the users and deployments.
	Modules  string
	Settings uint64
	// Silent counts the other shards whose leaders have not been heard from lately.
	Silent int
	Counts
}

// Status takes no key lock.
func (m *Manager) Status() Status {
	s, modules, silent := m.state.Load(), m.Engine.Modules.Digest(), 0
	for _, shard := range m.view.Load().Current() {
		if _, quorum := m.Health(shard.ID); !quorum && shard.ID != s.Shard {
			silent++
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return Status{
		Cluster: s.Cluster, Shard: s.Shard, Directory: *m.view.Load(), Served: s.owned(), Leftover: s.Leftover,
		Outgoing: m.outgoing.Move, Incoming: directory.Move{From: s.Import.Source, To: s.Shard, Slots: s.Import.Slots},
		Modules: modules, Settings: s.settingsDigest, Silent: silent, Counts: m.counts,
	}
}

// Directory returns what clients are told, and the ID of this node's shard in it. Both are empty until there has been a second shard.
func (m *Manager) Directory() (d directory.Directory, shard string) {
	return *m.view.Load(), m.state.Load().Shard
}
