package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"moonbase/persistence"
	"moonbase/persistence/raftlog"
	"moonbase/server/acl"
	"moonbase/server/clock"
	"moonbase/server/cluster"
	"moonbase/server/config"
	"moonbase/server/consensus"
	"moonbase/server/engine"
	"moonbase/server/replication"
	"moonbase/server/sharding"
)

// Member implements engine.Storage for a node of a cluster. Transactions then go to
// the shard's Raft group, and not to the Writer or to replicas.
type Member struct {
	*consensus.Journal
	Node *consensus.Node
	// Shards is nil until the data is loaded.
	Shards  *sharding.Manager
	storage *Storage
	relay   *cluster.Relay
	// announced is the leader that +switch-master has last named.
	announced cluster.Node
	// leaderLost is when this node last had a leader, and nil while it has one.
	leaderLost atomic.Pointer[time.Time]
}

// Configure completes the options of the engine. With cluster-enabled, that gets a Member and the shard's clock.
func (s *Storage) Configure(options *engine.Options) error {
	cfg := s.config
	if options.Storage = s; !config.ClusterEnabled.In(cfg) {
		return nil
	}
	if err := cfg.CheckCluster(); err != nil {
		return err
	}
	config.AppendOnly.Watch(cfg, func(bool) error { return cfg.CheckCluster() })
	s.Member = s.newMember(options.Clock)
	options.Storage, options.Clock, options.Route = s.Member, s.Member.Node.Clock, s.Member.route
	options.ForwardToLeader = s.Member.forwardToLeader
	return nil
}

func (s *Storage) newMember(base clock.Clock) *Member {
	cfg := s.config
	node := consensus.New(consensus.Options{
		Log: s.log, Clock: base, Timeout: s.electionTimeout, Address: s.announcedAddress, Credentials: s.Credentials,
		RewriteDue: func(base, increments int64) bool { return new(s.settings()).RewriteDue(base, base+increments) },
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return s.connect(ctx, address, config.TLSCluster.In(cfg))
		},
	})
	m := &Member{Journal: node.Journal, Node: node, storage: s}
	m.relay = m.newRelay()
	return m
}

func (s *Storage) electionTimeout() time.Duration {
	return time.Duration(config.ClusterNodeTimeout.In(s.config)) * time.Millisecond
}

// Credentials returns what this member logs in to the others with.
func (s *Storage) Credentials() (user, password string) {
	return cmp.Or(config.MasterUser.In(s.config), acl.DefaultName), config.MasterAuth.In(s.config)
}

func (s *Storage) announcedAddress() string {
	host := config.ClusterAnnounceIP.In(s.config)
	if host == "" {
		return ""
	}
	port := cmp.Or(config.ClusterAnnouncePort.In(s.config), s.listeningPort(config.TLSCluster.In(s.config)))
	return net.JoinHostPort(host, strconv.FormatInt(port, 10))
}

// files returns what the Store needs of a member. m may be nil.
func (m *Member) files() *persistence.Member {
	if m == nil {
		return nil
	}
	return &persistence.Member{Confirm: m.confirm, Open: func(files *persistence.Store, log *raftlog.Log) error {
		m.storage.engine.SetLeading(false)
		host := &memberHost{Engine: m.storage.engine, files: files}
		m.Shards = m.newShards(host)
		return m.Node.Open(host, log)
	}}
}

func (m *Member) confirm() (wait func() error) {
	view, offset := m.Node.View(), m.ConfirmRead(0)
	return func() error {
		if offset == 0 && !view.Readable && !errors.Is(view.Down, consensus.ErrNoCluster) || m.WaitDurable(offset) != nil {
			return persistence.ErrUncommitted
		}
		return nil
	}
}

// start follows the load.
func (m *Member) start() {
	e := m.storage.engine
	m.Node.Start()
	m.Shards.Start()
	e.Go(m.runRelay)
	e.Go(func() {
		for {
			view := m.Node.View()
			if view.Serving || view.Leader.ID != "" {
				m.leaderLost.Store(nil)
				m.announceLeader()
			} else {
				m.leaderLost.CompareAndSwap(nil, new(time.Now()))
			}
			if view.Leader.ID != "" {
				e.LeaderMoved()
			}
			select {
			case <-view.Changed:
			case <-e.Stopped():
				return
			}
		}
	})
}

// HandOver comes before a shutdown, so that a shard loses no time to an election.
func (s *Storage) HandOver() {
	if s.Member == nil || !s.Member.Node.View().Serving {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*s.electionTimeout())
	defer cancel()
	if err := s.Member.Node.Transfer(ctx, ""); err != nil {
		s.log.Info("stopping without a handover", "cause", err)
		return
	}
	time.Sleep(s.electionTimeout() / 5) // For the requests that it has held to be redirected, before their connections close.
}

func (m *Member) route() engine.Route {
	view := m.Node.View()
	return engine.Route{
		Leader: view.Leader.Address, Readable: view.Readable, Changed: view.Changed,
		Down: view.Down, Alone: errors.Is(view.Down, consensus.ErrNoCluster),
	}
}

// Refusal implements journal.Log.
func (m *Member) Refusal() error {
	switch {
	case m.storage.Files == nil: // A script in a standalone server's log is being replayed.
		return nil
	case m.storage.engine.Keyspace.IsReplica():
		return replication.ErrReadOnly
	}
	return cmp.Or(m.Journal.Refusal(), m.storage.Files.Refusal())
}

// Stale implements engine.Storage.
func (m *Member) Stale() bool { return m.Node.View().Leader.ID == "" }

// NextID implements engine.Storage. The role is asked afterwards, since a script may hold
// no lock: a leader that stops later than that has the ID in its last entry.
func (m *Member) NextID(now int64) (int64, error) {
	id, err := m.storage.Files.NextID(now)
	if m.storage.engine.Keyspace.IsReplica() {
		return 0, replication.ErrReadOnly
	}
	return id, err
}

// ReserveIDs implements engine.Storage. A member keeps its IDs in the log, and reserves none.
func (*Member) ReserveIDs(int64) {}

// memberHost implements consensus.Host.
type memberHost struct {
	*engine.Engine
	files  *persistence.Store
	shards *sharding.Manager
}

func (h memberHost) Exclusive(ctx context.Context, work func()) error {
	for tx := h.Keyspace.NewTx(); ctx.Err() == nil; time.Sleep(engine.BusyRetry) {
		if tx.WantAll(); tx.Lock() == nil {
			work()
			tx.Fence()
			tx.Commit()
			return nil
		}
	}
	return context.Cause(ctx)
}

func (h memberHost) Load(ctx context.Context, file *io.SectionReader) error {
	return h.files.LoadBase(ctx, file)
}

func (h memberHost) Save(ctx context.Context, dst io.Writer, ready func(context.Context) error, cut func() ([2]string, error)) error {
	return h.files.SaveBase(ctx, dst, ready, cut)
}

func (h memberHost) Empty() bool {
	for db := range h.Keyspace.Databases() {
		if keys, _ := h.Keyspace.Size(db); keys > 0 {
			return false
		}
	}
	return len(h.StoredLibraries()) == 0 && h.Modules.Deployed() == ""
}

func (h memberHost) Users() []byte { return h.Engine.Users.File() }

func (h memberHost) SetUsers(users []byte) error {
	err := h.Engine.Users.Restore(users)
	for _, s := range h.Sessions() {
		if s.LostAccess() {
			s.Kill()
		}
	}
	return err
}

func (h memberHost) LastID() int64 { return h.files.LastID() }

func (h memberHost) RaiseIDs(floor int64) { h.files.RaiseIDs(floor) }
