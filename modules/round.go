package modules

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"moonbase/scripting"
)

// occasion is the reason for a round.
type occasion uint8

const (
	opening   occasion = iota // Start-up: any failure is the caller's to report, and nothing is published.
	asked                     // MODULE RELOAD: take the files as they are.
	watching                  // A file changed, and may still be changing.
	deploying                 // Something other than the folder has changed.
)

// lossDelay is how long a change that takes something away must stand before
// the watcher believes it. An editor may remove a file before it writes the new
// one, and the first half of a file can be a valid module with fewer commands.
const lossDelay = 400 * time.Millisecond

// round brings the published commands up to date with the files. It returns how
// soon it needs to run again, or zero, and the failure of each module that has one.
func (m *Manager) round(why occasion) (again time.Duration, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()

	files := m.newFolder()
	if m.watcher != nil {
		files.watch = m.watcher.add
		m.watcher.beginRound()
		defer m.watcher.endRound()
	}
	mains, folderErr := files.modules()
	defer func() { m.lastRead.Store(newFilesRead(files, mains, folderErr)) }()
	if folderErr != nil && why != opening {
		m.options.Logger.Error("cannot reload modules", "error", folderErr.Error())
	}
	// A folder that has been deleted since the start is one without files.
	if folderErr != nil && (why == opening || !errors.Is(folderErr, fs.ErrNotExist)) {
		return 0, folderErr
	}
	m.loadChanged(files, mains, why)
	if why == asked {
		m.setDeployed(m.prepare(m.Deployed(), loadTimeout))
	}
	again, err = m.apply(why)
	return again, errors.Join(folderErr, err)
}

func (m *Manager) newFolder() *folder {
	return &folder{dir: m.options.Dir, embedded: m.options.Embedded}
}

// loadChanged sets the latest version of every module that is standard or in the folder.
func (m *Manager) loadChanged(files *folder, mains map[moduleID]sourceName, why occasion) {
	now := time.Now()
	for id, mod := range m.modules {
		if _, present := mains[id]; !present && mod.latest != nil && id.origin != Deployed {
			mod.latest, mod.since = nil, now
		}
	}

	var changed []moduleID
	for id, main := range mains {
		switch mod := m.module(id); {
		case files.gave(mod.latest, main) && (mod.latest.err == nil || why != asked):
			// A failure may have been a timeout on a busy machine, so asking tries again.
		case files.gave(mod.live, main):
			mod.latest = mod.live
		default:
			changed = append(changed, id)
		}
	}
	for id, v := range loadEach(changed, func(id moduleID) *version { return load(m.options.Runtime, files, id.name, mains[id], loadTimeout) }) {
		mod := m.modules[id]
		if why == watching && !m.newFolder().holds(v.sources) {
			v = mod.live // The load may mix two saves, and another round is due.
		}
		mod.latest, mod.since = v, now
	}
}

// candidates returns the version that each module would run, if no other were in its way.
func (m *Manager) candidates() map[moduleID]*version {
	candidates := map[moduleID]*version{}
	for id, mod := range m.modules {
		if candidates[id] = mod.latest; mod.latest != nil && mod.latest.err != nil {
			candidates[id] = m.fallback(id)
		}
	}
	return candidates
}

// apply puts in use each latest version that can be.
func (m *Manager) apply(why occasion) (again time.Duration, err error) {
	candidates := m.candidates()
	if why == watching || why == deploying && m.watcher != nil {
		again = m.delayLosses(candidates)
	}
	wanted, refused := m.settle(candidates)
	// This fails only if FUNCTION LOAD has just taken a name, which the next attempt sees.
	for m.options.Runtime.Functions.SetFiles(libraries(wanted)) != nil {
		wanted, refused = m.settle(candidates)
	}

	var failures []error
	changed := why == opening
	for _, id := range sortedIDs(m.modules) {
		mod := m.modules[id]
		failure := refused[id]
		if _, waits := errors.AsType[heldBack](failure); waits && again > 0 && mod.err == nil {
			failure = nil // The other may only be waiting out lossDelay.
		}
		if mod.latest != nil {
			failure = cmp.Or(mod.latest.err, failure)
		}
		if why != opening {
			m.logChange(id, wanted[id], failure)
		}
		if mod.err = failure; failure != nil {
			failures = append(failures, failure)
		}
		if wanted[id] != mod.live {
			if mod.live, changed = wanted[id], true; mod.live != nil {
				mod.number++
			}
		}
		if mod.live == nil && mod.latest == nil {
			delete(m.modules, id)
		}
	}
	m.loadSettings()
	if changed && (why != opening || len(failures) == 0) {
		m.publish()
	}
	m.updateStatus()
	return again, errors.Join(failures...)
}

// delayLosses keeps the live version of each module whose wanted one looks like
// a save in progress, until lossDelay has passed. It returns the shortest wait left.
func (m *Manager) delayLosses(wanted map[moduleID]*version) (wait time.Duration) {
	offered := map[claim]int{}
	for id, v := range wanted {
		if id.origin == Folder {
			maps.Copy(offered, v.claims())
		}
	}
	for id, mod := range m.modules {
		v := wanted[id]
		if mod.live == nil || v == mod.live || id.origin != Folder {
			continue
		}
		// Rounds can fall in the gaps of a run of saves, and so see no change between them.
		age := time.Since(mod.since)
		for source := range mod.live.sources {
			age = min(age, m.watcher.sinceChange(path.Base(source.path)))
		}
		left := lossDelay - age
		if left <= 0 {
			continue
		}
		// A required file that is cut short has lost its closing return.
		loses := v == nil && len(mod.live.spares) > 0 ||
			v != nil && (v.silent > mod.live.silent || len(v.spares) < len(mod.live.spares))
		for c := range mod.live.claims() {
			_, stays := offered[c]
			loses = loses || !stays && c.kind != "module"
		}
		if loses {
			wanted[id] = mod.live
			wait = min(cmp.Or(wait, left), left)
		}
	}
	return wait
}

func libraries(versions map[moduleID]*version) []*scripting.Library {
	var found []*scripting.Library
	for _, v := range versions {
		if v != nil && v.library != nil {
			found = append(found, v.library)
		}
	}
	return found
}

func (m *Manager) logChange(id moduleID, next *version, failure error) {
	mod, log := m.modules[id], m.options.Logger.With("module", id.name, "origin", id.origin.String())
	switch {
	case failure != nil:
		if mod.err == nil || mod.err.Error() != failure.Error() {
			log.Error("module failed to load", "error", failure.Error())
		}
	case next == mod.live:
	case next == nil:
		log.Info("module removed")
	default:
		log.Info("module loaded", "path", next.file, "commands", next.names())
	}
}

func (m *Manager) publish() {
	var all Declared
	for _, v := range m.inUse() {
		all.Commands, all.Spares = append(all.Commands, v.commands...), append(all.Spares, v.spares...)
		all.Triggers, all.Timers = append(all.Triggers, v.triggers...), append(all.Timers, v.timers...)
	}
	for _, trigger := range all.Triggers {
		all.Spares = append(all.Spares, trigger.spares...)
	}
	slices.SortFunc(all.Triggers, func(a, b *Trigger) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Timers, func(a, b *Timer) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Commands, func(a, b *Command) int { return cmp.Compare(a.Name, b.Name) })
	m.options.Publish(all)
}
