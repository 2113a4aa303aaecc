package modules

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"moonbase/scripting"
)

// occasion is the reason for a round.
type occasion uint8

const (
	opening  occasion = iota // Start-up: any failure is the caller's to report, and nothing is published.
	asked                    // MODULE RELOAD: take the files as they are.
	watching                 // A file changed, and may still be changing.
)

// lossDelay is how long a change that takes something away must stand before
// the watcher believes it. An editor may remove a file before it writes the new
// one, and the first half of a file can be a valid module with fewer commands.
const lossDelay = 400 * time.Millisecond

// parallelLoads lets a few endless top levels use up their second together.
const parallelLoads = 8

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
	again, err = m.apply(why)
	return again, errors.Join(folderErr, err)
}

func (m *Manager) newFolder() *folder {
	return &folder{dir: m.options.Dir, embedded: m.options.Embedded}
}

// loadChanged sets the latest version of every module.
func (m *Manager) loadChanged(files *folder, mains map[string]sourceName, why occasion) {
	now := time.Now()
	for name, mod := range m.modules {
		if _, present := mains[name]; !present && mod.latest != nil {
			mod.latest, mod.since = nil, now
		}
	}

	var loads sync.WaitGroup
	slots := make(chan struct{}, parallelLoads)
	for name, main := range mains {
		mod := cmp.Or(m.modules[name], &module{})
		m.modules[name] = mod
		current := func(v *version) bool { return v != nil && v.main == main && files.holds(v.sources) }
		// A failure may have been a timeout on a busy machine, so asking tries again.
		if current(mod.latest) && (mod.latest.err == nil || why != asked) {
			continue
		}
		if current(mod.live) {
			mod.latest = mod.live
			continue
		}
		slots <- struct{}{}
		loads.Go(func() {
			defer func() { <-slots }()
			v := load(m.options.Runtime, files, name, main)
			if why == watching && !m.newFolder().holds(v.sources) {
				v = mod.live // The load may mix two saves, and another round is due.
			}
			mod.latest, mod.since = v, now
		})
	}
	loads.Wait()
}

// apply puts in use each latest version that can be.
func (m *Manager) apply(why occasion) (again time.Duration, err error) {
	wanted := map[string]*version{}
	for name, mod := range m.modules {
		wanted[name] = mod.latest
		if mod.latest != nil && mod.latest.err != nil {
			wanted[name] = mod.live
		}
	}
	if why == watching {
		again = m.delayLosses(wanted)
	}

	var refused map[string]error
	for settled := false; !settled; {
		attempt := maps.Clone(wanted)
		refused = m.settle(attempt)
		// This fails only if FUNCTION LOAD has just taken a name, which the next attempt sees.
		if settled = m.options.Runtime.Functions.SetFiles(libraries(attempt)) == nil; settled {
			wanted = attempt
		}
	}

	var failures []error
	changed := why == opening
	for _, name := range m.sortedNames() {
		mod := m.modules[name]
		failure := refused[name]
		if mod.latest != nil {
			failure = cmp.Or(mod.latest.err, failure)
		}
		if why != opening {
			m.logChange(name, wanted[name], failure)
		}
		if mod.err = failure; failure != nil {
			failures = append(failures, failure)
		}
		if wanted[name] != mod.live {
			mod.live, changed = wanted[name], true
			mod.number++
		}
		if mod.live == nil && mod.latest == nil {
			delete(m.modules, name)
		}
	}
	if changed && (why != opening || len(failures) == 0) {
		m.publish()
	}
	m.updateList()
	return again, errors.Join(failures...)
}

// delayLosses keeps the live version of each module whose wanted one looks like
// a save in progress, until lossDelay has passed. It returns the shortest wait left.
func (m *Manager) delayLosses(wanted map[string]*version) (wait time.Duration) {
	offered := map[claim]int{}
	for _, v := range wanted {
		maps.Copy(offered, v.claims())
	}
	for name, mod := range m.modules {
		v := wanted[name]
		if mod.live == nil || v == mod.live {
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
			v != nil && (v.silent > mod.live.silent || len(v.spares) < len(mod.live.spares) || v.main.embedded && !mod.live.main.embedded)
		for c := range mod.live.claims() {
			_, stays := offered[c]
			loses = loses || !stays
		}
		if loses {
			wanted[name] = mod.live
			wait = min(cmp.Or(wait, left), left)
		}
	}
	return wait
}

func libraries(versions map[string]*version) []*scripting.Library {
	var found []*scripting.Library
	for _, v := range versions {
		if v != nil && v.library != nil {
			found = append(found, v.library)
		}
	}
	return found
}

func (m *Manager) logChange(name string, next *version, failure error) {
	mod, log := m.modules[name], m.options.Logger.With("module", name)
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
	for _, mod := range m.modules {
		if mod.live != nil {
			all.Commands = append(all.Commands, mod.live.commands...)
			all.Spares = append(all.Spares, mod.live.spares...)
			all.Triggers = append(all.Triggers, mod.live.triggers...)
			all.Timers = append(all.Timers, mod.live.timers...)
		}
	}
	for _, trigger := range all.Triggers {
		all.Spares = append(all.Spares, trigger.spares...)
	}
	slices.SortFunc(all.Triggers, func(a, b *Trigger) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Timers, func(a, b *Timer) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Commands, func(a, b *Command) int { return cmp.Compare(a.Name, b.Name) })
	m.options.Publish(all)
}
