package sharding

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/journal"
)

// The settings that all shards share are each ACL user, and the deployed modules. Any leader
// may change one. It stamps the change with its time, and the latest stamp wins everywhere.
const (
	userPrefix     = "user "
	modulesSetting = "modules"
)

// stamp says when a setting was last changed, and to what. Hash is 0 for one that was deleted.
type stamp struct {
	Time int64
	Hash uint64
}

func (a stamp) after(b stamp) bool {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Hash, b.Hash)) > 0
}

// stamps are by the setting's name.
type stamps map[string]stamp

func (s stamps) digest() uint64 {
	text, _ := json.Marshal(s) // It has only plain fields, and sorts them.
	return xxh3.Hash(text)
}

// with returns a copy that has changes.
func (s stamps) with(changes stamps) stamps {
	merged := stamps{}
	maps.Copy(merged, s)
	maps.Copy(merged, changes)
	return merged
}

// setting is one on its way to another shard. Text is a line of an ACL file or a bundle of modules, or empty.
type setting struct {
	Stamp stamp
	Text  string
}

func hashOf(text string) uint64 {
	if text == "" {
		return 0
	}
	return xxh3.HashString(text)
}

// settingTexts returns those in force. The caller holds every lock.
func (m *Manager) settingTexts() map[string]string {
	texts := map[string]string{modulesSetting: m.Engine.Modules.Deployed()}
	for line := range strings.Lines(string(m.Host.Users())) {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, userPrefix), " ")
		texts[userPrefix+name] = line
	}
	return texts
}

// stampChanges gives a new stamp to each setting that is not as s has it.
func (m *Manager) stampChanges(s *state) {
	texts, changes := m.settingTexts(), stamps{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(texts)), maps.Keys(s.Settings)) {
		if old, hash := s.Settings[name], hashOf(texts[name]); hash != old.Hash {
			changes[name] = stamp{max(m.Node.Clock.Wall().UnixMicro(), old.Time+1), hash}
		}
	}
	s.Settings = s.Settings.with(changes)
}

// NoteSettings follows a change of users or deployed modules in tx, which holds every lock on the leader.
func (m *Manager) NoteSettings(tx *keyspace.Tx) {
	if next := *m.state.Load(); next.Cluster != "" {
		m.stampChanges(&next)
		m.record(tx, &next)
	}
}

// sendSettings gives another leader those that are later here, once they are committed.
func (m *Manager) sendSettings(l *leadership, to *link, theirs stamps) error {
	later := func(s *state) []string {
		return slices.DeleteFunc(slices.Collect(maps.Keys(s.Settings)), func(name string) bool { return !s.Settings[name].after(theirs[name]) })
	}
	if len(later(m.state.Load())) == 0 {
		return nil
	}
	settings, size := map[string]setting{}, 0
	_, err := m.update(l, func(s *state, _ *keyspace.Tx) error {
		texts := m.settingTexts()
		for _, name := range later(s) {
			settings[name], size = setting{s.Settings[name], texts[name]}, size+len(texts[name])
		}
		return nil
	})
	if err == nil && len(settings) > 0 {
		_, err = to.call(l, m.patience(size), request{Settings: settings})
	}
	return err
}

func (m *Manager) adoptSettings(l *leadership, settings map[string]setting) error {
	if modules, sent := settings[modulesSetting]; sent {
		_ = m.Engine.Modules.Prepare(modules.Text) // It compiles while no lock is held. Restore reports the failures.
	}
	_, err := m.update(l, func(s *state, tx *keyspace.Tx) error {
		texts, changes := m.settingTexts(), stamps{}
		for name, sent := range settings {
			if sent.Stamp.after(s.Settings[name]) {
				texts[name], changes[name] = sent.Text, sent.Stamp
			}
		}
		bundle := texts[modulesSetting]
		delete(texts, modulesSetting)
		if users := strings.Join(slices.Collect(maps.Values(texts)), ""); len(changes) > 0 {
			if err := m.Host.SetUsers([]byte(users)); err != nil {
				return refusal{err}
			}
			m.Node.Journal.AppendUsers(m.Host.Users())
			m.log.Info("took users or modules from another shard", "changed", slices.Sorted(maps.Keys(changes)))
		}
		if bundle != m.Engine.Modules.Deployed() {
			m.Engine.Modules.Restore(bundle)
			tx.DB(0).Record(journal.ModulesCommand(bundle)...)
		}
		s.Settings = s.Settings.with(changes)
		return nil
	})
	return err
}
