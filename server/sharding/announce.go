package sharding

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/consensus"
	"moonbase/server/sharding/directory"
)

// Each leader sends a report to every node of the other shards: once in each election timeout, and
// at once after a change of its own. Directories and settings follow only where digests differ.

// report is what a leader says of its shard. No log keeps it.
type report struct {
	Shard  string
	Quorum bool
	// Members are by ID.
	Members map[string]MemberHealth
	// Directory and Settings are digests.
	Directory, Settings uint64
}

// MemberHealth is how a member stands, as its leader sees it.
type MemberHealth struct {
	Online, Learner bool
	Match           uint64
}

type heardReport struct {
	report
	at time.Time
}

// contact is the way to one node of another shard.
type contact struct {
	// busy is held to use link, which is nil while there is none.
	busy   chan struct{}
	link   *link
	failed atomic.Bool
}

// describeShard returns the shard's entry in the directory, as it should be now.
func (m *Manager) describeShard(listed directory.Shard) directory.Shard {
	status := m.Node.Status()
	listed.Term, listed.Members = int64(status.Term), nil
	for _, member := range status.Members {
		at := len(listed.Members)
		if member.ID == status.ID {
			at = 0
		}
		listed.Members = slices.Insert(listed.Members, at, directory.Member{ID: string(member.ID), Address: member.Address})
	}
	return listed
}

// updateDirectory logs what has been heard, and what has changed about this shard.
func (m *Manager) updateDirectory(l *leadership) error {
	described := false
	change := func(s *state) {
		known, _ := m.committed()
		s.learn(known)
		listed, _ := s.Directory.Shard(s.Shard)
		now := m.describeShard(listed)
		if described = now.Term != listed.Term || !slices.Equal(now.Members, listed.Members); described {
			s.learn(s.Directory.With(now))
		}
	}
	trial := *m.state.Load()
	logged := trial.Directory.Digest()
	change(&trial)
	if _, known := m.committed(); trial.Directory.Digest() == logged && known == logged { // Which spares taking every lock.
		return nil
	}
	_, err := m.update(l, func(s *state, _ *keyspace.Tx) error { change(s); return nil })
	if err == nil && described {
		m.announce(l, true)
	}
	return err
}

// announce starts an exchange with each node of the other shards. Unless something has changed, it
// passes over those with one under way. done is closed when all have ended that went well last time.
func (m *Manager) announce(l *leadership, changed bool) (done <-chan struct{}) {
	status, s := m.Node.Status(), m.state.Load()
	r := report{Shard: s.Shard, Quorum: status.Quorum && status.Role == consensus.Leader, Members: map[string]MemberHealth{}, Settings: s.settingsDigest}
	for _, member := range status.Members {
		r.Members[string(member.ID)] = MemberHealth{member.Online, member.Learner, member.Match}
	}
	var awaited sync.WaitGroup
	for node, c := range m.currentContacts(s.Shard) {
		exchange := func() {
			select {
			case c.busy <- struct{}{}:
				c.failed.Store(m.exchange(l, node, c, r, changed) != nil)
				<-c.busy
			case <-time.After(m.timeouts(2)):
			}
		}
		switch {
		case !changed && len(c.busy) > 0:
		case c.failed.Load():
			go exchange()
		default:
			awaited.Go(exchange)
		}
	}
	ended := make(chan struct{})
	go func() { awaited.Wait(); close(ended) }()
	return ended
}

// Spread returns once the nodes of other shards that can be reached have what this leader has.
// They get it later if that takes long.
func (m *Manager) Spread(ctx context.Context) {
	if l := m.leadership.Load(); l.Err() == nil {
		select {
		case <-m.announce(l, true):
		case <-time.After(m.timeouts(10)):
		case <-ctx.Done():
		}
	}
}

// currentContacts returns one for each node of the other shards, and closes the rest.
func (m *Manager) currentContacts(self string) map[directory.Member]*contact {
	m.mu.Lock()
	defer m.mu.Unlock()
	former := m.contacts
	m.contacts = map[directory.Member]*contact{}
	for _, shard := range m.known.Current() {
		for _, node := range shard.Members {
			if c := former[node]; c != nil {
				m.contacts[node] = c
			} else if shard.ID != self {
				m.contacts[node] = &contact{busy: make(chan struct{}, 1)}
			}
		}
	}
	for node, c := range former {
		if m.contacts[node] == nil {
			go func() { c.busy <- struct{}{}; c.hangUp() }()
		}
	}
	return m.contacts
}

func (c *contact) hangUp() {
	if c.link != nil {
		c.link.close()
		c.link = nil
	}
}

// exchange leaves both nodes with the same directory and, if the other leads, with none of its settings behind.
func (m *Manager) exchange(l *leadership, node directory.Member, c *contact, r report, changed bool) (err error) {
	if c.link != nil { // It may have broken while it was idle.
		if m.sendReport(l, c.link, r, changed) == nil {
			return nil
		}
		c.hangUp()
	}
	if c.link, err = m.dial(l, m.state.Load().Cluster, node); err != nil {
		return err
	}
	if err = m.sendReport(l, c.link, r, changed); err != nil {
		c.hangUp()
	}
	return err
}

func (m *Manager) sendReport(l *leadership, to *link, r report, withDirectory bool) error {
	req := request{Announce: &r}
	known, digest := m.committed()
	if r.Directory = digest; withDirectory {
		req.Directory = known
	}
	res, err := to.call(l, m.timeouts(4), req)
	if _, digest = m.committed(); err == nil && res.Digest != digest && !withDirectory {
		return m.sendReport(l, to, r, true)
	}
	if err != nil || !res.Differs {
		return err
	}
	return m.sendSettings(l, to, res.Stamps)
}

func (m *Manager) takeReport(r report) (res response) {
	s := m.state.Load()
	if res.Differs = m.leadership.Load().Err() == nil && r.Settings != s.settingsDigest; res.Differs {
		res.Stamps = s.Settings
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, listed := m.known.Shard(r.Shard); listed && r.Quorum { // A leader that is being deposed has nothing to say.
		m.reports[r.Shard] = heardReport{r, time.Now()}
	}
	if res.Digest = m.knownDigest; r.Directory != m.knownDigest {
		res.Directory = m.known
	}
	return res
}

// Health returns how the members of another shard stand, by ID, and whether its leader has been heard from lately.
func (m *Manager) Health(shard string) (members map[string]MemberHealth, quorum bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.reports[shard]
	return r.Members, time.Since(r.at) < m.timeouts(6)
}
