package modules

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// quietTime is how long the files must rest before a reload, since one save is several events.
	quietTime = 50 * time.Millisecond
	// longestDelay bounds the wait for that rest while saves keep coming.
	longestDelay = 300 * time.Millisecond
	// scanInterval is how often the files are read for changes that gave no event.
	scanInterval = 500 * time.Millisecond
	// maxLinks bounds the links that are followed for one path, in case of a loop.
	maxLinks = 40
)

// watcher notices every change that could alter what a round reads.
//
// fsnotify watches single folders and knows nothing of links. So for each path
// that a round reads or looks for, the watcher follows the way there, and
// watches the folder of each step that could change where it leads.
//
// Some changes give no event: a mount, a write to a file that is mounted by itself
// or lies on another machine, or the renaming of a parent. A slow scan finds those.
type watcher struct {
	dir     string // The modules folder, as an absolute path.
	log     *slog.Logger
	events  *fsnotify.Watcher // Nil if the system had none to give.
	closed  <-chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	root string // dir without links.
	// steps maps each path that matters to the last round in which it did, and
	// folders does the same for the folders being watched.
	steps, folders map[string]int
	round          int
	// changed holds the recent changes, by the last part of the path.
	changed map[string]time.Time
}

// newNotifier is a variable so that tests can do without events.
var newNotifier = fsnotify.NewWatcher

func newWatcher(dir string, log *slog.Logger) (*watcher, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	events, err := newNotifier()
	if err != nil {
		log.Warn("cannot watch the modules folder, so saves take effect more slowly", "scan-interval", scanInterval, "error", err.Error())
	}
	open, stop := context.WithCancel(context.Background())
	return &watcher{
		dir: absolute, log: log, events: events, closed: open.Done(), stop: stop,
		steps: map[string]int{}, folders: map[string]int{}, changed: map[string]time.Time{},
	}, nil
}

// start calls reload after changes, and again after the time that it returns, unless zero.
// outdated is the scan: it reports whether the files differ from those of the last round.
func (w *watcher) start(reload func() time.Duration, outdated func() bool) {
	// fsnotify can send an error while it holds the lock that a reload needs, so
	// errors have a reader of their own.
	missed := make(chan struct{}, 1)
	var events <-chan fsnotify.Event
	if w.events != nil {
		events = w.events.Events
		w.running.Go(func() {
			for err := range w.events.Errors {
				w.log.Warn("changes to modules may have been missed; reloading", "error", err.Error())
				select {
				case missed <- struct{}{}:
				default:
				}
			}
		})
	}
	w.running.Go(func() {
		scans := time.NewTicker(scanInterval)
		defer scans.Stop()
		var due <-chan time.Time
		var deadline time.Time // For the first change that no reload has seen.
		for {
			select {
			case <-due:
				due, deadline = nil, time.Time{}
				if again := reload(); again > 0 {
					due = time.After(again)
				}
				continue
			case event, open := <-events:
				if !open {
					return
				}
				if !w.note(event.Name) {
					continue
				}
			case <-scans.C:
				if due != nil || !outdated() {
					continue
				}
			case <-missed:
			case <-w.closed:
				return
			}
			if deadline.IsZero() {
				deadline = time.Now().Add(longestDelay)
			}
			due = time.After(min(quietTime, time.Until(deadline)))
		}
	})
}

func (w *watcher) close() (err error) {
	w.stop()
	if w.events != nil {
		err = w.events.Close()
	}
	w.running.Wait()
	return err
}

// note records a change to path if it matters, and reports whether it does.
func (w *watcher) note(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	path = filepath.Clean(path)
	_, isStep := w.steps[path]
	_, isModule := moduleName(filepath.Base(path))
	matters := isStep || isModule && filepath.Dir(path) == w.root
	if matters {
		w.changed[filepath.Base(path)] = time.Now()
	}
	return matters
}

// sinceChange returns for how long files of this name have been at rest. It is exact up to lossDelay.
func (w *watcher) sinceChange(name string) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.changed[name])
}

func (w *watcher) beginRound() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.round++
	links := maxLinks
	if w.root = w.follow(w.dir, &links); w.root != "" {
		w.watchFolder(w.root)
	}
}

// add watches the way to a path that the round is about to read.
func (w *watcher) add(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if absolute, err := filepath.Abs(path); err == nil {
		links := maxLinks
		w.follow(absolute, &links)
	}
}

// endRound forgets all that the round did not need.
func (w *watcher) endRound() {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.steps, func(_ string, round int) bool { return round != w.round })
	maps.DeleteFunc(w.changed, func(_ string, at time.Time) bool { return time.Since(at) > lossDelay })
	for folder, round := range w.folders {
		if round != w.round {
			_ = w.events.Remove(folder) // Deleting a folder has ended its watch already.
			delete(w.folders, folder)
		}
	}
}

// follow watches the steps of an absolute path, up to the first that is missing.
// It returns the path without links, or nothing if it does not exist.
func (w *watcher) follow(path string, links *int) string {
	if filepath.Dir(path) == path {
		return path
	}
	parent := w.follow(filepath.Dir(path), links)
	if parent == "" {
		return ""
	}
	step := filepath.Join(parent, filepath.Base(path))
	// The plain folders that hold the modules folder stay put, and may be busy with other files.
	if below, err := filepath.Rel(path, w.dir); err == nil && below != "." && filepath.IsLocal(below) {
		if info, err := os.Lstat(step); err == nil && info.IsDir() {
			return step
		}
	}

	w.steps[step] = w.round
	w.watchFolder(parent)
	info, err := os.Lstat(step)
	if err != nil {
		return ""
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return step
	}
	target, err := os.Readlink(step)
	if *links--; err != nil || *links < 0 {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return w.follow(filepath.Clean(target), links)
}

// watchFolder renews the watch in each round, since the path may name another folder by now.
func (w *watcher) watchFolder(folder string) {
	last, known := w.folders[folder]
	if last == w.round || w.events == nil {
		return
	}
	w.folders[folder] = w.round
	err := w.events.Add(folder)
	if err != nil && !known && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fsnotify.ErrClosed) {
		w.log.Warn("cannot watch a folder for changes to modules, so saves take effect more slowly", "path", folder, "error", err.Error())
	}
}
