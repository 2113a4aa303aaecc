// Package sharding makes one cluster of several shards, and moves slots between them.
//
// A shard's own log decides which slots it serves (state.go). Leaders tell all other nodes
// what they have committed (announce.go), and pass on users and deployed modules (settings.go).
// A move has a source (source.go) and a target (target.go), and commits in the source's log.
// Shards call each other over the client port (link.go).
//
// The state changes only under every key lock, as a transaction of the leader or of a follower's
// applier. The order of locks is key locks, and then Manager.mu.
package sharding

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/journal"
	"moonbase/server/consensus"
	"moonbase/server/consensus/peer"
	"moonbase/server/engine"
	"moonbase/server/sharding/directory"
	"moonbase/server/slots"
)

// Options are what a Manager depends on.
type Options struct {
	Engine *engine.Engine
	Node   *consensus.Node
	// Host is what Node has.
	Host   consensus.Host
	Dialer *peer.Dialer
}

// Manager is one node's part in the cluster, beyond its own shard.
type Manager struct {
	Options
	log *slog.Logger
	// ctx ends when the engine stops.
	ctx context.Context
	// state may be ahead of the commit on a leader.
	state atomic.Pointer[state]
	// view is known merged with the directory in state. Clients are sent by it.
	view atomic.Pointer[directory.Directory]
	// leadership ends when this node stops running transactions, even for a pause. It changes under every lock.
	leadership atomic.Pointer[leadership]
	// wake and wakeCleaner have the leader look for work.
	wake, wakeCleaner chan struct{}
	// operation is held by a move from this shard, and by its founding.
	operation chan struct{}
	// lastImport is when the source of the import last called, in Unix nanoseconds.
	lastImport atomic.Int64

	mu sync.Mutex
	// known has only what some shard has committed, and so may be passed on.
	known       directory.Directory
	knownDigest uint64
	reports     map[string]heardReport
	contacts    map[directory.Member]*contact
	outgoing    outgoing
	// held are the slots that wait for the end of the outgoing move.
	held slots.Set
	// doubted is an import whose source has not answered for long.
	doubted string
	counts  Counts
}

type leadership struct {
	context.Context
	end context.CancelFunc
}

// New returns a Manager of a shard that has all slots. It does nothing by itself until Start.
func New(options Options) *Manager {
	m := &Manager{
		Options: options, log: options.Engine.Log, reports: map[string]heardReport{}, contacts: map[directory.Member]*contact{},
		wake: make(chan struct{}, 1), wakeCleaner: make(chan struct{}, 1), operation: make(chan struct{}, 1),
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { <-options.Engine.Stopped(); stop() }()
	m.ctx = ctx
	m.state.Store(new(state))
	m.view.Store(new(directory.Directory))
	m.beginLeadership().end()
	return m
}

// Start begins the work of a leader, for whenever this node is one. Nothing waits for
// its end, as it may itself wait for a commit until the Node closes.
func (m *Manager) Start() {
	go m.whileLeading(m.wake, m.updateDirectory)
	go m.whileLeading(nil, func(l *leadership) error { m.announce(l, false); return nil })
	go m.whileLeading(m.wakeCleaner, func(l *leadership) error { return errors.Join(m.settleIdleImport(l), m.deleteLeftover(l)) })
}

// whileLeading calls work when it is woken, and once in each election timeout.
func (m *Manager) whileLeading(wake <-chan struct{}, work func(*leadership) error) {
	for {
		select {
		case <-wake:
		case <-time.After(m.timeouts(1)):
		case <-m.ctx.Done():
			return
		}
		if l := m.leadership.Load(); l.Err() == nil && m.state.Load().Cluster != "" {
			if err := work(l); err != nil {
				m.log.Debug("the shard's upkeep is put off", "cause", err)
			}
		}
	}
}

func offer(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// timeouts returns so many election timeouts.
func (m *Manager) timeouts(count float64) time.Duration {
	return time.Duration(count * float64(m.Dialer.Timeout()))
}

func (m *Manager) beginLeadership() *leadership {
	l := new(leadership)
	l.Context, l.end = context.WithCancel(m.ctx)
	m.leadership.Store(l)
	return l
}

// SetLeading follows the engine's. The caller holds every lock.
func (m *Manager) SetLeading(on bool) {
	if m.leadership.Load().end(); on {
		m.beginLeadership()
		offer(m.wake)
		offer(m.wakeCleaner)
	}
	m.installTable(func() { m.held = slots.Set{} })
}

// State returns what a snapshot must hold. The caller holds every lock.
func (m *Manager) State() []byte { return m.state.Load().encode() }

// Restore takes a committed state from the log or a snapshot. The caller holds every lock.
func (m *Manager) Restore(text []byte) error {
	s, err := decodeState(text)
	if err == nil {
		m.hear(s.Directory)
		m.setState(s)
	}
	return err
}

func (m *Manager) setState(s *state) {
	s.settingsDigest = s.Settings.digest()
	m.installTable(func() {
		m.state.Store(s)
		m.view.Store(new(m.known.Merge(s.Directory)))
	})
}

// installTable calls change with mu held, and then tells the engine what it serves. The caller holds every lock.
func (m *Manager) installTable(change func()) {
	m.mu.Lock()
	change()
	s := m.state.Load()
	table := slots.Table{Served: s.owned(), Held: m.held, Importing: s.Import.Slots, Owner: m.ownerAddress, Strict: len(s.Directory.Current()) > 1}
	if s.Import.Ready && s.Import.Attempt != m.doubted && m.leadership.Load().Err() == nil {
		table.Held = table.Held.Union(s.Import.Slots) // The source redirects clients before this shard hears of the release.
	}
	m.mu.Unlock()
	old := m.Engine.Slots()
	if table.Served != old.Served || table.Held != old.Held || table.Importing != old.Importing || table.Strict != old.Strict {
		m.Engine.InstallSlots(table)
	}
}

// ownerAddress returns where to send a client, or "". This node may know that its
// own shard has a slot before its log says so.
func (m *Manager) ownerAddress(slot int) string {
	view, route := m.view.Load(), m.Node.View()
	switch owner, listed := view.Shard(view.Owner(slot)); {
	case !listed:
		return ""
	case owner.ID == m.state.Load().Shard && !route.Serving:
		return route.Leader.Address
	default:
		return owner.Leader().Address
	}
}

// hear takes a directory that has only committed facts.
func (m *Manager) hear(d directory.Directory) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = m.known.Merge(d)
	if digest := m.known.Digest(); digest != m.knownDigest {
		m.knownDigest = digest
		m.view.Store(new(m.known.Merge(m.state.Load().Directory)))
		offer(m.wake)
	}
}

func (m *Manager) committed() (d directory.Directory, digest uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known, m.knownDigest
}

// refusal is an error that another try would meet again.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

func (m *Manager) errNotLeader() error {
	return consensus.NotLeaderError{Leader: m.Node.View().Leader.Address}
}

// pause waits, and reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// unlessBusy calls work again for as long as a slow script is in its way, and ctx lasts.
func unlessBusy(ctx context.Context, work func() error) error {
	for {
		if err := work(); !errors.Is(err, keyspace.ErrBusy) || !pause(ctx, engine.BusyRetry) {
			return err
		}
	}
}

// transact runs work under the locks that want names, unless l has ended. Once the offset is
// durable, so is all that work saw and wrote, and this node still led after the call began.
func (m *Manager) transact(l *leadership, want func(*keyspace.Tx), work func(*keyspace.Tx) error) (offset int64, err error) {
	tx := m.Engine.Keyspace.NewSessionTx(keyspace.SessionOptions{Replay: true}) // Which sees keys that are due.
	if err := unlessBusy(l, func() error { want(tx); return tx.Lock() }); err != nil {
		return 0, err
	}
	if l.Err() != nil {
		tx.Commit()
		return 0, m.errNotLeader()
	}
	err = work(tx)
	offset = m.Node.Journal.ConfirmRead(0)
	tx.Commit()
	return max(offset, tx.Seen()), err
}

// update lets change edit a copy of the state under every lock, and returns that once it is committed.
func (m *Manager) update(l *leadership, change func(*state, *keyspace.Tx) error) (*state, error) {
	next := new(state)
	offset, err := m.transact(l, (*keyspace.Tx).WantAll, func(tx *keyspace.Tx) error {
		*next = *m.state.Load()
		err := change(next, tx)
		if err == nil {
			m.record(tx, next)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if m.Node.Journal.WaitDurable(offset) != nil {
		return nil, m.errNotLeader()
	}
	if m.hear(next.Directory); !next.Leftover.IsEmpty() {
		offer(m.wakeCleaner)
	}
	return next, nil
}

// record makes next the state, as a part of tx, which holds every lock.
func (m *Manager) record(tx *keyspace.Tx, next *state) {
	if text := next.encode(); !bytes.Equal(text, m.State()) {
		tx.DB(0).Record(journal.ShardCommand(text)...)
		m.setState(next)
	}
}

// operate runs work once no other operation is running.
func (m *Manager) operate(ctx context.Context, work func() error) error {
	select {
	case m.operation <- struct{}{}:
		defer func() { <-m.operation }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
