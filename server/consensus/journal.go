package consensus

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"

	"moonbase/persistence/journal"
)

// Journal implements journal.Log.
//
// The leader works in rounds, and an offset is the number of one. Transactions and reads
// join the open round. When somebody waits for it, it is closed: its transactions are
// proposed as an entry or, if it has none, Raft is asked for a ReadIndex. Either way, a
// majority's answer shows that this node still led after the round's requests arrived.
//
// A round that was under way when a leadership ended is lost. It stays so whatever
// becomes of its entries, and whichever later rounds are durable.
type Journal struct {
	node          *Node
	enabled       atomic.Bool
	open, durable atomic.Int64
	// lastRound is the latest that a read joins: none on a follower, and the one
	// that was closed by a pause. All that ran before the pause had arrived by then.
	lastRound atomic.Int64
	// wanted says that somebody waits for the open round.
	wanted atomic.Bool
	// lost is in order, and never changed in place.
	lost    atomic.Pointer[[]lostRounds]
	refusal atomic.Pointer[error]
	// roundTime is a running average, in nanoseconds.
	roundTime atomic.Int64

	mu      sync.Mutex
	pending pendingWrites
	encoder journal.Encoder
	// ended says that no more rounds of this leadership will be durable.
	ended bool
	// waits has a channel for each round that somebody waits for.
	waits map[int64]chan struct{}
}

type lostRounds struct{ first, last int64 }

// pendingWrites is the content of the open round.
type pendingWrites struct {
	commands []byte
	// cuts are the offsets in commands where another entry starts.
	cuts  []int
	users []byte
}

func (p *pendingWrites) empty() bool { return len(p.commands) == 0 && p.users == nil }

// ErrLost is the fate of a reply that waited when its leader was deposed. Its write may yet commit.
var ErrLost = errors.New("this node has stopped leading")

func newJournal(n *Node) *Journal {
	j := &Journal{node: n, waits: map[int64]chan struct{}{}}
	j.open.Store(1)
	j.lost.Store(new([]lostRounds))
	return j
}

// Enabled implements journal.Log.
func (j *Journal) Enabled() bool { return j.enabled.Load() }

// Append implements journal.Log.
func (j *Journal) Append(record *journal.Record) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	p, start := &j.pending, 0
	if len(p.cuts) > 0 {
		start = p.cuts[len(p.cuts)-1]
	}
	if size := len(p.commands) - start; size > 0 && size+len(record.Data) > maxMessage {
		p.cuts, j.encoder.Selected = append(p.cuts, len(p.commands)), false
	}
	head, tail := j.encoder.Frame(record)
	p.commands = append(append(append(p.commands, head...), record.Data...), tail...)
	return j.open.Load()
}

// AppendUsers puts users in the place of all ACL users. The caller holds every lock, and the node leads.
func (j *Journal) AppendUsers(users []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending.users = users
}

// End implements journal.Log.
func (j *Journal) End() int64 {
	if j.enabled.Load() {
		return j.open.Load()
	}
	return j.durable.Load()
}

// Refusal implements journal.Log.
func (j *Journal) Refusal() error {
	if err := j.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// ConfirmRead implements journal.Log. A follower promises nothing about its reads.
func (j *Journal) ConfirmRead(seen int64) int64 {
	open := j.open.Load()
	if j.isLost(seen) {
		return seen
	}
	return max(seen, min(open, j.lastRound.Load()))
}

// setPaused is called under every lock. A pause must then close the open round, before Node.mu is let go.
func (j *Journal) setPaused(paused bool) {
	if j.enabled.Store(!paused); paused {
		j.lastRound.Store(j.open.Load())
	} else {
		j.lastRound.Store(math.MaxInt64)
	}
}

func (j *Journal) isLost(round int64) bool {
	lost := *j.lost.Load()
	if len(lost) == 0 || round > lost[len(lost)-1].last {
		return false
	}
	i, _ := slices.BinarySearchFunc(lost, round, func(l lostRounds, round int64) int { return cmp.Compare(l.last, round) })
	return lost[i].first <= round
}

// Durable implements journal.Log.
func (j *Journal) Durable(round int64) bool { return round <= j.durable.Load() && !j.isLost(round) }

// WaitDurable implements journal.Log.
func (j *Journal) WaitDurable(round int64) error {
	for !j.Durable(round) {
		done, first, err := j.join(round)
		if err != nil {
			return err
		}
		if first {
			j.node.mu.Lock()
			j.node.drive(func(*raft.RawNode) {})
			j.node.mu.Unlock()
		}
		if done != nil {
			<-done
		}
	}
	return nil
}

// join returns what to wait for, if anything, and whether the caller is the first to want the open round.
func (j *Journal) join(round int64) (done chan struct{}, first bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.Durable(round) {
		return nil, false, nil
	}
	if j.ended || j.isLost(round) {
		return nil, false, ErrLost
	}
	if j.waits[round] == nil {
		j.waits[round] = make(chan struct{})
	}
	return j.waits[round], round == j.open.Load() && !j.wanted.Swap(true), nil
}

// Store implements journal.Log.
func (j *Journal) Store(round int64) error { return j.WaitDurable(round) }

// SyncTime implements journal.Log.
func (j *Journal) SyncTime() time.Duration { return time.Duration(max(j.roundTime.Load(), 1)) }

// wantIfPending sees to the writes that no client waits for, such as those of expiry.
func (j *Journal) wantIfPending() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.pending.empty() {
		j.wanted.Store(true)
	}
}

func (j *Journal) pendingSize() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.pending.commands)
}

// closeRound opens the next round, whose commands go to spare.
func (j *Journal) closeRound(spare []byte) (round int64, writes pendingWrites) {
	j.mu.Lock()
	defer j.mu.Unlock()
	writes, j.pending, j.encoder.Selected = j.pending, pendingWrites{commands: spare[:0]}, false
	j.wanted.Store(false)
	return j.open.Add(1) - 1, writes
}

// complete makes the next round durable.
func (j *Journal) complete(round int64, took time.Duration) {
	typical := j.roundTime.Load()
	j.roundTime.Store(typical + (int64(took)-typical)/8)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.durable.Store(round)
	if done := j.waits[round]; done != nil {
		close(done)
		delete(j.waits, round)
	}
}

// end fails all who wait, now or until reset.
func (j *Journal) end() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ended = true
	for _, done := range j.waits {
		close(done)
	}
	clear(j.waits)
}

// reset follows end, once no transaction runs. It reports whether writes were never proposed.
func (j *Journal) reset() (dropped bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.enabled.Store(false)
	j.lastRound.Store(0)
	open := j.open.Load()
	j.lost.Store(new(append(slices.Clip(*j.lost.Load()), lostRounds{j.durable.Load() + 1, open})))
	j.durable.Store(open + 1) // For End, which must be later than any lost round.
	j.open.Store(open + 2)
	j.wanted.Store(false)
	j.refusal.Store(nil)
	dropped = !j.pending.empty()
	j.pending, j.encoder.Selected, j.ended = pendingWrites{}, false, false
	return dropped
}

// Goal implements journal.Log. Whatever a member holds is synced.
func (j *Journal) Goal(replicas int64, _ bool) journal.Goal {
	n := j.node
	n.mu.Lock()
	defer n.mu.Unlock()
	n.flush()
	return goal{n, n.lead, n.last, replicas}
}

// WatchStored returns a test of whether this node's own disk has the writes so far.
func (n *Node) WatchStored() (stored func() bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.flush()
	index := n.last
	return func() bool {
		last, _ := n.store.LastIndex() // It cannot fail.
		return last >= index
	}
}

// goal is for so many followers to hold the entries up to index.
type goal struct {
	node     *Node
	lead     *leadership
	index    uint64
	replicas int64
}

func (g goal) holders() (count int64) {
	for id, progress := range g.node.progress() {
		if id != g.node.self && progress.Match >= g.index && g.node.lead == g.lead {
			count++
		}
	}
	return count
}

func (g goal) Holders() int64 {
	g.node.mu.Lock()
	defer g.node.mu.Unlock()
	return g.holders()
}

func (g goal) Await(ctx context.Context) error {
	return g.node.await(ctx, func() (bool, error) { return g.holders() >= g.replicas || g.node.lead != g.lead, nil })
}
