package sharding

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
	"moonbase/server/command"
	"moonbase/server/sharding/directory"
	"moonbase/server/slots"
)

// The target takes one import at a time, and acknowledges only what it has committed. It
// owns the slots once it has logged a directory that says so. It drops an import only when
// the source's leader has said that the attempt is over, and has released nothing.

type beginRequest struct {
	Attempt, Source, Slots string
	// Modules and Settings are the source's digests.
	Modules  string
	Settings uint64
	// Functions are the source's libraries, for a shard that has no slots yet.
	Functions []string
}

type copyRequest struct {
	Attempt string
	Keys    []copiedKey
	// Ready is set in the last.
	Ready *readyRequest
}

type readyRequest struct {
	// Slots are those of the attempt that the source will release.
	Slots         string
	Clock, LastID int64
	Modules       string
}

// copiedKey has no payload if the key was deleted.
type copiedKey struct {
	Name, Payload []byte
	Deadline      int64
	Idle          time.Duration
	Frequency     int
}

func (k copiedKey) cost() int { return len(k.Name) + len(k.Payload) + keyOverhead }

// storeKeys is how many keys one transaction stores or deletes.
const storeKeys = 128

func (m *Manager) checkModules(digest string) error {
	if own := m.Engine.Modules.Digest(); own != digest {
		return refuse("the modules or their settings differ between the two shards (%.12s and %.12s). Compare MODULE LIST on both leaders", digest, own)
	}
	return nil
}

func (m *Manager) beginImport(l *leadership, req beginRequest) (clock int64, err error) {
	set, err := slots.Parse(req.Slots)
	if err != nil || req.Attempt == "" {
		return 0, refuse("the request is malformed")
	}
	if err := m.settleImport(l); err != nil {
		return 0, err
	}
	_, err = m.update(l, func(s *state, tx *keyspace.Tx) error {
		known, _ := m.committed()
		s.learn(known)
		switch self, _ := s.Directory.Shard(s.Shard); {
		case self.Removed:
			return refuse("this shard has been removed")
		case req.Source == s.Shard || !set.Minus(s.Directory.SlotsOf(req.Source)).IsEmpty():
			return errors.New("the source does not have these slots")
		case s.Import.Attempt != "":
			return errors.New("other slots are on their way to this shard")
		case overlap(set, s.Leftover):
			return errors.New("keys from an earlier attempt are being deleted")
		case req.Settings != s.settingsDigest && m.checkModules(req.Modules) != nil:
			return errors.New("a deployment has yet to reach both shards")
		}
		if err := m.checkModules(req.Modules); err != nil {
			return err
		}
		s.Import = incoming{Attempt: req.Attempt, Source: req.Source, Slots: set}
		m.lastImport.Store(time.Now().UnixNano())
		if s.owned().IsEmpty() {
			return m.copyFunctions(tx, req.Functions)
		}
		return nil
	})
	return m.Node.Clock.Wall().UnixMicro(), err
}

// copyFunctions gives a new shard the libraries that clients have sent to all the others.
func (m *Manager) copyFunctions(tx *keyspace.Tx, libraries []string) error {
	if len(libraries) == 0 || slices.Equal(libraries, m.Engine.StoredLibraries()) {
		return nil
	}
	if err := m.Engine.SetStoredLibraries(libraries); err != nil {
		return refusal{err}
	}
	var sources [][]byte
	for _, library := range libraries {
		sources = append(sources, []byte(library))
	}
	tx.DB(0).Record([]byte("FUNCTION"), []byte("RESTORE"), new(rdb.Encoder).AppendFunctionDump(nil, sources), []byte("FLUSH"))
	return nil
}

var errAttemptOver = errors.New("the attempt is over")

func (m *Manager) importKeys(l *leadership, req copyRequest) (clock int64, err error) {
	m.lastImport.Store(time.Now().UnixNano())
	var offset int64
	for keys := range slices.Chunk(req.Keys, storeKeys) {
		if offset, err = m.store(l, req.Attempt, keys); err != nil {
			return 0, err
		}
	}
	if req.Ready != nil {
		_, err = m.update(l, func(s *state, _ *keyspace.Tx) error { return m.becomeReady(s, req.Attempt, *req.Ready) })
	} else {
		err = m.Node.Journal.WaitDurable(offset)
	}
	return m.Node.Clock.Wall().UnixMicro(), err
}

// store writes keys as they are, even those that are due. It runs no trigger.
func (m *Manager) store(l *leadership, attempt string, keys []copiedKey) (offset int64, err error) {
	e := m.Engine
	if e.Memory.MakeRoom() == keyspace.Exhausted {
		return 0, refuse("the keys do not fit into this shard's maxmemory")
	}
	if err := e.Storage.Refusal(); err != nil {
		return 0, err
	}
	types, values := make([]value.Type, len(keys)), make([]value.Value, len(keys))
	for i, key := range keys {
		if key.Payload == nil {
			continue
		}
		if types[i], values[i], err = rdb.ReadDump(key.Payload, rdb.Options{}); err != nil {
			return 0, refuse("the key %.100q: %w", key.Name, err)
		}
	}
	want := func(tx *keyspace.Tx) {
		for _, key := range keys {
			tx.Want(key.Name)
		}
	}
	return m.transact(l, want, func(tx *keyspace.Tx) error {
		in, call := &m.state.Load().Import, command.Call{Tx: tx, DB: tx.DB(0), Config: e.Config}
		for i, key := range keys {
			if in.Attempt != attempt || in.Ready || !in.Slots.Has(slots.Of(key.Name)) {
				return errAttemptOver
			}
			storeKey(&call, key, types[i], values[i])
		}
		return nil
	})
}

func storeKey(c *command.Call, key copiedKey, t value.Type, v value.Value) {
	if key.Payload == nil {
		c.DeleteAsDel(key.Name)
		return
	}
	c.DB.Recreate(key.Name, t, v, key.Deadline, "restore")
	c.DB.SetIdle(key.Name, key.Idle)
	c.DB.SetFrequency(key.Name, key.Frequency)
	c.RecordValue(key.Name, t, v, key.Deadline)
}

// becomeReady also sees to it that neither time nor tokens go back for the slots. The entry carries both.
func (m *Manager) becomeReady(s *state, attempt string, req readyRequest) error {
	set, err := slots.Parse(req.Slots)
	if err != nil || s.Import.Attempt != attempt || s.Import.Ready || !set.Minus(s.Import.Slots).IsEmpty() {
		return errAttemptOver
	}
	theirs := time.UnixMicro(req.Clock)
	if skew := theirs.Sub(m.Node.Clock.Wall()); skew > m.maxSkew() {
		return errSkew(skew, m.maxSkew())
	}
	if err := m.checkModules(req.Modules); err != nil {
		return err
	}
	m.Node.Clock.Raise(theirs)
	m.Host.RaiseIDs(req.LastID)
	s.Leftover = s.Leftover.Union(s.Import.Slots.Minus(set))
	s.Import.Slots, s.Import.Ready = set, true
	return nil
}

// settleIdleImport asks after an import whose source has fallen silent. If that stays so, clients are no longer kept waiting.
func (m *Manager) settleIdleImport(l *leadership) error {
	in, idle := m.state.Load().Import, time.Since(time.Unix(0, m.lastImport.Load()))
	if in.Attempt == "" || idle < m.timeouts(1) {
		return nil
	}
	err := m.settleImport(l)
	m.mu.Lock()
	doubted := m.doubted == in.Attempt
	m.mu.Unlock()
	if err != nil && in.Ready && !doubted && idle > m.timeouts(10) {
		_, _ = m.transact(l, (*keyspace.Tx).WantAll, func(*keyspace.Tx) error { // It is tried again.
			m.installTable(func() { m.doubted = in.Attempt })
			return nil
		})
	}
	return err
}

// settleImport ends the import, if there is one and its attempt is over.
func (m *Manager) settleImport(l *leadership) error {
	s := m.state.Load()
	in := s.Import
	if in.Attempt == "" {
		return nil
	}
	known, _ := m.committed()
	if !overlap(in.Slots, known.SlotsOf(s.Shard)) && overlap(in.Slots, known.SlotsOf(in.Source)) {
		source, _ := known.Shard(in.Source)
		if running, err := m.askOutcome(l, source, in.Attempt); err != nil || running {
			return err
		}
	}
	_, err := m.update(l, func(s *state, _ *keyspace.Tx) error {
		known, _ := m.committed()
		if s.learn(known); s.Import.Attempt == in.Attempt {
			s.dropImport()
		}
		return nil
	})
	return err
}

// askOutcome tries each member, as only the leader answers. The answer's directory has been heard when it returns.
func (m *Manager) askOutcome(l *leadership, source directory.Shard, attempt string) (running bool, err error) {
	for _, member := range source.Members {
		var link *link
		var res response
		if link, err = m.dial(l, m.state.Load().Cluster, member); err == nil {
			res, err = link.call(l, m.timeouts(4), request{Outcome: attempt})
			link.close()
		}
		if err == nil {
			return res.Running, nil
		}
	}
	return true, fmt.Errorf("the source of an earlier move does not answer: %w", err)
}

// deleteLeftover deletes the keys of slots that have gone, or never came. No import of them begins meanwhile.
func (m *Manager) deleteLeftover(l *leadership) error {
	set := m.state.Load().Leftover
	if set.IsEmpty() {
		return nil
	}
	tx := m.Engine.Keyspace.NewTx()
	for cursor, calls := uint64(0), 1; ; calls++ {
		err := unlessBusy(l, func() error {
			if l.Err() != nil {
				return l.Err()
			}
			next, err := tx.DB(0).DeleteSlots(&set, cursor, storeKeys)
			if err == nil {
				cursor = next
			}
			return err
		})
		if calls%8 == 0 { // Clients' writes must not queue behind a long run of these.
			err = cmp.Or(err, m.Node.Journal.WaitDurable(tx.Seen()))
		}
		if err != nil {
			return err
		}
		if cursor == 0 {
			break
		}
	}
	m.step("deleted")
	_, err := m.update(l, func(s *state, _ *keyspace.Tx) error {
		s.Leftover = s.Leftover.Minus(set)
		return nil
	})
	return err
}
