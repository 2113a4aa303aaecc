package sharding

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/rdb"
	"moonbase/server/config"
	"moonbase/server/sharding/directory"
	"moonbase/server/slots"
)

// The source copies the keys of some slots while it serves them, and then those that have changed. It holds
// their requests for the last few, and releases the slots in its log. That is the commit point. An attempt
// lives in the memory of one leadership, so no later leader can release what an earlier one has copied.

const (
	// A request carries about copyBytes, by cost. A key is read under a lock with at most scanKeys others.
	copyBytes, scanKeys = 512 << 10, 64
	// keyOverhead is what a key costs beyond its size, in the time of as many bytes.
	keyOverhead = 200
	// Requests are held once fewKeys have changed, or after maxRounds of copying the changes.
	fewKeys, maxRounds = 100, 5
	// holdBytes is the most that is copied while several slots are held, by cost.
	holdBytes = 512 << 10
	// maxValue leaves room for a value in one entry of the target's log.
	maxValue = 1 << 30
)

// outgoing is the attempt that is running. It is zero if there is none.
type outgoing struct {
	directory.Move
	id string
}

// Move gives the shard of who those of some slots that this one has. It gives up
// with a TryAgainError if attempts keep failing. It can be cut short and called again.
func (m *Manager) Move(ctx context.Context, set slots.Set, who string) error {
	l := m.leadership.Load()
	if l.Err() != nil {
		return m.errNotLeader()
	}
	target, err := m.find(who)
	if err != nil || target.ID == m.state.Load().Shard {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l, cancel)()
	err = m.operate(ctx, func() error { return m.moveInBatches(ctx, l, set, target.ID, directory.BatchSlots) })
	if err == nil {
		_, err = m.update(l, func(*state, *keyspace.Tx) error { return nil }) // A deposed leader may not know what its shard has.
	}
	if l.Err() != nil {
		return m.errNotLeader()
	}
	m.Spread(ctx)
	return err
}

func (m *Manager) moveInBatches(ctx context.Context, l *leadership, set slots.Set, target string, size int) error {
	var failingSince time.Time
	for failures := 0; ; {
		batch := directory.Batch(set.Intersect(m.state.Load().owned()), size)
		if batch.IsEmpty() {
			return nil
		}
		a := &attempt{m: m, l: l, ctx: ctx, outgoing: outgoing{directory.Move{From: m.state.Load().Shard, To: target, Slots: batch}, rand.Text()}}
		err := a.run()
		if err == nil {
			failures = 0
			rest := batch.Minus(a.Slots) // They were too busy to be held with the others.
			if err := m.moveInBatches(ctx, l, rest, target, max(rest.Len()/8, 1)); err != nil {
				return err
			}
			continue
		}
		if failures++; failures == 1 {
			failingSince = time.Now()
			m.log.Info("an attempt to move slots has failed", "slots", batch, "target", target, "cause", err)
		}
		if isRefusal(err) || time.Since(failingSince) > m.timeouts(20) || !pause(ctx, min(time.Millisecond<<min(failures, 20), m.timeouts(0.5))) {
			return transient(err)
		}
	}
}

// attempt is one try at moving a batch of slots.
type attempt struct {
	outgoing
	m   *Manager
	l   *leadership
	ctx context.Context

	link    *link
	db      keyspace.DB
	changes *keyspace.SlotChanges
	encoder rdb.Encoder
	// pending have been read but not sent, and cost so much. Each of copied has been sent.
	pending      []copiedKey
	cost, copied int
	// heldSince is zero until requests are held.
	heldSince time.Time
}

// step says how far a move has got.
func (m *Manager) step(name string) { m.log.Debug("moving slots", "step", name) }

func (a *attempt) run() (err error) {
	m := a.m
	m.mu.Lock()
	m.outgoing = a.outgoing
	m.mu.Unlock()
	a.db, a.changes = m.Engine.Keyspace.NewTx().DB(0), m.Engine.Keyspace.TrackSlots(a.Slots)
	defer func() { a.end(err) }()
	for _, step := range []struct {
		name string
		run  func() error
	}{{"begun", a.begin}, {"copied", a.copyAll}, {"held", a.hold}, {"ready", a.finishCopy}, {"released", a.release}} {
		if err := step.run(); err != nil {
			return err
		}
		m.step(step.name)
	}
	// If this is lost, the target hears of the release from a report, or asks.
	known, _ := m.committed()
	_, _ = a.link.call(a.ctx, m.patience(0), request{Own: true, Directory: known})
	return nil
}

// end lets requests go on, if the slots have not been released.
func (a *attempt) end(failure error) {
	m := a.m
	if a.changes.Stop(); a.link != nil {
		a.link.close()
	}
	held := time.Since(a.heldSince)
	if !a.heldSince.IsZero() && failure != nil {
		_ = a.setHeld(slots.Set{}) // It fails only when the leadership has ended, and the hold with it.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.outgoing = (outgoing{}); !a.heldSince.IsZero() {
		m.counts.LongestHold = max(m.counts.LongestHold, held)
	}
	if failure != nil {
		m.counts.FailedAttempts++
	} else {
		m.counts.Slots, m.counts.Keys = m.counts.Slots+int64(a.Slots.Len()), m.counts.Keys+int64(a.copied)
	}
}

func (a *attempt) begin() (err error) {
	m := a.m
	known, _ := m.committed()
	target, _ := m.view.Load().Shard(a.To)
	if target.Removed {
		return refuse("the shard %s has been removed", a.To)
	}
	if err := m.checkDatabases(); err != nil {
		return err
	}
	if a.link, err = m.dial(a.ctx, m.state.Load().Cluster, target.Leader()); err != nil {
		return err
	}
	// The target must have any modules that were deployed here.
	if err := m.sendReport(a.l, a.link, report{Settings: m.state.Load().settingsDigest}, false); err != nil {
		return err
	}
	begin := beginRequest{Attempt: a.id, Source: a.From, Slots: a.Slots.String(), Modules: m.Engine.Modules.Digest(), Settings: m.state.Load().settingsDigest}
	if known.SlotsOf(a.To).IsEmpty() {
		begin.Functions = m.Engine.StoredLibraries()
	}
	return a.callAndCompareClocks(request{Begin: &begin, Directory: known}, m.patience(0))
}

// callAndCompareClocks refuses a target whose clock is known to be too far off, as leases would be cut short by as much.
func (a *attempt) callAndCompareClocks(req request, timeout time.Duration) error {
	clock := a.m.Node.Clock
	before := clock.Wall()
	res, err := a.link.call(a.ctx, timeout, req)
	if err != nil {
		return err
	}
	theirs := time.UnixMicro(res.Clock)
	skew, limit := max(before.Sub(theirs), theirs.Sub(clock.Wall())), a.m.maxSkew()
	if skew > limit {
		return errSkew(skew, limit)
	}
	return nil
}

func (m *Manager) maxSkew() time.Duration {
	return time.Duration(config.ClusterMaxClockSkew.In(m.Engine.Config)) * time.Millisecond
}

func errSkew(skew, limit time.Duration) error {
	return refuse("the clocks of the two shards are %v apart, and cluster-max-clock-skew is %v", skew.Round(time.Millisecond), limit)
}

func (a *attempt) copyAll() error {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		err := unlessBusy(a.ctx, func() error {
			next, err := a.db.ScanSlots(&a.Slots, cursor, scanKeys, func(it keyspace.Item) { a.add(it.Key(), it) })
			if err == nil {
				cursor = next
			}
			return err
		})
		if err := cmp.Or(err, a.ctx.Err(), a.sendOver(copyBytes)); err != nil {
			return err
		}
	}
	for round := 0; ; round++ {
		if err := a.sendOver(0); err != nil || round == maxRounds || a.changes.Len() <= fewKeys {
			return err
		}
		keys, err := a.takeChanges()
		if err := cmp.Or(err, a.copyKeys(keys)); err != nil {
			return err
		}
	}
}

// takeChanges returns the keys of the attempt's slots that have changed since its last call.
func (a *attempt) takeChanges() ([][]byte, error) {
	keys, flushed := a.changes.Take()
	if flushed {
		return nil, errors.New("the keys were flushed")
	}
	return a.within(keys), nil
}

func (a *attempt) within(keys [][]byte) [][]byte {
	return slices.DeleteFunc(keys, func(key []byte) bool { return !a.Slots.Has(slots.Of(key)) })
}

func (a *attempt) visit(key []byte, visit func(keyspace.Item)) error {
	return unlessBusy(a.ctx, func() error { return a.db.VisitStored(key, visit) })
}

func (a *attempt) copyKeys(keys [][]byte) error {
	for _, key := range keys {
		if err := cmp.Or(a.visit(key, func(it keyspace.Item) { a.add(key, it) }), a.sendOver(copyBytes)); err != nil {
			return err
		}
	}
	return nil
}

// add is called under the key's lock.
func (a *attempt) add(name []byte, it keyspace.Item) {
	key := copiedKey{Name: slices.Clone(name)}
	if it.Exists() {
		key.Payload, key.Deadline = a.encoder.AppendDump(nil, it.Type(), it.Value()), it.Deadline()
		key.Idle, key.Frequency = a.db.Idle(it), a.db.Frequency(it)
	}
	a.pending, a.cost = append(a.pending, key), a.cost+key.cost()
}

// sendOver sends the pending keys, until they cost no more than keep.
func (a *attempt) sendOver(keep int) error {
	for a.cost > keep {
		if err := a.send(nil); err != nil {
			return err
		}
	}
	return nil
}

// send makes one request with the first of the pending keys, which are all of them if they cost no more than copyBytes.
func (a *attempt) send(ready *readyRequest) error {
	count, cost := 0, 0
	for ; count < len(a.pending) && cost <= copyBytes; count++ {
		key := a.pending[count]
		if cost += key.cost(); len(key.Payload) > maxValue {
			return refuse("the key %.100q has %d bytes, and the most that can be moved is %d", key.Name, len(key.Payload), maxValue)
		}
	}
	timeout := a.m.patience(cost)
	if !a.heldSince.IsZero() { // Clients are waiting.
		timeout -= a.m.timeouts(8)
	}
	err := a.callAndCompareClocks(request{Copy: &copyRequest{Attempt: a.id, Keys: a.pending[:count], Ready: ready}}, timeout)
	a.pending, a.cost, a.copied = slices.Delete(a.pending, 0, count), a.cost-cost, a.copied+count
	return err
}

func (a *attempt) setHeld(set slots.Set) error {
	_, err := a.m.transact(a.l, (*keyspace.Tx).WantAll, func(*keyspace.Tx) error {
		a.m.installTable(func() { a.m.held = set })
		return nil
	})
	return err
}

func (a *attempt) hold() error {
	err := a.setHeld(a.Slots)
	a.heldSince = time.Now()
	return err
}

// finishCopy sends the rest, and has the target log that it is ready.
func (a *attempt) finishCopy() error {
	keys, err := a.takeChanges()
	if err := cmp.Or(err, a.leaveBusySlots(keys)); err != nil {
		return err
	}
	if err := a.copyKeys(a.within(keys)); err != nil {
		return err
	}
	m := a.m
	return a.send(&readyRequest{Slots: a.Slots.String(), Clock: m.Node.Clock.Wall().UnixMicro(), LastID: m.Host.LastID(), Modules: m.Engine.Modules.Digest()})
}

// leaveBusySlots takes those with the most changes out of the attempt, so that the others are not held for long. One stays in any case.
func (a *attempt) leaveBusySlots(changed [][]byte) error {
	costs, total := map[int]int{}, 0
	for _, key := range changed {
		cost := len(key) + keyOverhead
		if err := a.visit(key, func(it keyspace.Item) {
			if it.Exists() {
				cost += it.Memory()
			}
		}); err != nil {
			return err
		}
		costs[slots.Of(key)] += cost
		total += cost
	}
	if total <= holdBytes {
		return nil
	}
	busiest := slices.SortedFunc(a.Slots.All(), func(x, y int) int { return cmp.Compare(costs[y], costs[x]) })
	for _, slot := range busiest[:len(busiest)-1] {
		if total > holdBytes {
			a.Slots.Remove(slot)
			total -= costs[slot]
		}
	}
	return a.setHeld(a.Slots)
}

func (a *attempt) release() error {
	m := a.m
	_, err := m.update(a.l, func(s *state, _ *keyspace.Tx) error {
		if keys, err := a.takeChanges(); err != nil || len(keys) > 0 || !a.Slots.Minus(s.owned()).IsEmpty() {
			return cmp.Or(err, errors.New("the slots changed while they were held"))
		}
		s.learn(s.Directory.Give(a.Slots, a.To))
		m.mu.Lock()
		defer m.mu.Unlock()
		m.held = slots.Set{} // The engine is told with the new state.
		return nil
	})
	return err
}

// outcome answers a target. If the attempt is not running, the directory shows its release, or there never will be one:
// a later leadership has all that an earlier one can commit.
func (m *Manager) outcome(l *leadership, attempt string) (running bool, d directory.Directory, err error) {
	s, err := m.update(l, func(*state, *keyspace.Tx) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		running = m.outgoing.id == attempt
		return nil
	})
	if err != nil {
		return false, d, err
	}
	return running, s.Directory, nil
}
