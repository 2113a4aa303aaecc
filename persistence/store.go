// Package persistence keeps a keyspace on disk, in Redis's formats: a log of its
// journal, and snapshots.
//
// Open loads what the folder holds. The owner then calls Tick several times a
// second, and Close at the end. Snapshots, rewrites of the log, and transfers
// between primary and replica are jobs, of which one runs at a time.
package persistence

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/aof"
	"moonbase/persistence/journal"
	"moonbase/persistence/vfs"
)

// Paths say where the files are.
type Paths struct {
	Dir string
	// Snapshot, LogDir and LogName are dbfilename, appenddirname and appendfilename.
	Snapshot, LogDir, LogName string
}

func (p Paths) snapshot() string { return filepath.Join(p.Dir, p.Snapshot) }
func (p Paths) logDir() string   { return filepath.Join(p.Dir, p.LogDir) }

// singleLog is where Redis 6 keeps its log.
func (p Paths) singleLog() string { return filepath.Join(p.Dir, p.LogName) }

// SavePoint calls for a snapshot once this long has passed and this much changed.
type SavePoint struct {
	Seconds, Changes int64
}

// Fsync is when the log is synced.
type Fsync string

// The values of appendfsync, besides "no".
const (
	Always      Fsync = "always"
	EverySecond Fsync = "everysec"
)

// Settings can change while a Store is open.
type Settings struct {
	AppendOnly bool
	Fsync      Fsync
	SavePoints []SavePoint
	// StopOnSaveError refuses writes while save points are set and snapshots fail.
	StopOnSaveError bool
	// The log is rewritten once it has RewriteMinSize bytes, and its increments
	// have RewritePercent of the size of its base. Zero percent is never.
	RewritePercent, RewriteMinSize int64
	Compress                       bool
	// KeyDelay slows a snapshot down, for tests.
	KeyDelay time.Duration
}

// Options are what a Store depends on.
type Options struct {
	FS vfs.FS
	Paths
	Settings Settings
	// LogChosen says that AppendOnly is the user's choice, and not the default.
	LogChosen bool
	// KeepTornTail stops the start where the log would be cut.
	KeepTornTail bool

	Keyspace *keyspace.Keyspace
	Journal  *journal.Writer
	Log      *slog.Logger
	Now      func() time.Time
	// AuxFields are the auxiliary fields of each snapshot, as names and values.
	AuxFields [][2]string
	// Modules returns the deployed modules, encoded, or nothing. It and SetModules, which
	// replaces them, are called under every lock.
	Modules    func() string
	SetModules func(encoded string)
	// Libraries returns the source of each function library. It and SetLibraries,
	// which replaces them all, are called under every lock.
	Libraries    func() []string
	SetLibraries func(sources []string) error
	// ExpectGrowth is called when a snapshot starts to load, and its result at the end.
	ExpectGrowth func() (done func())
	// Applier redoes the log.
	Applier journal.Applier
	// Member is nil on a standalone server.
	Member *Member
}

// Store is the files of one server.
type Store struct {
	options  Options
	settings atomic.Pointer[Settings]
	ids      ids
	// saveRefusal is the error of the last snapshot, if it failed.
	saveRefusal atomic.Pointer[error]
	// folder belongs to the running job. It is nil until a log is needed.
	folder *aof.Folder
	// ownSnapshots identifies the snapshots that may be overwritten, as this Store
	// wrote or loaded them or the log covers them. It belongs to the running job.
	ownSnapshots []string
	// lastSync and refusing belong to Tick.
	lastSync time.Time
	refusing bool

	lockMu sync.Mutex
	lock   folderLock

	// mu guards the rest. It is taken under key locks, so its holder takes none.
	mu sync.Mutex
	// increment is where the journal goes. It is nil while the log is off, and
	// until a log that was turned on has its base.
	increment         *aof.Increment
	baseSize, logSize int64 // logSize leaves increment out.
	job               *job
	saves, rewrites   jobHistory
	exports, imports  jobHistory
	// savedChanges is Keyspace.Changes as of the snapshot on disk.
	savedChanges int64
	// snapshotIsCurrent says that the snapshot on disk was loaded or saved by this Store.
	snapshotIsCurrent bool
	lastSave          time.Time
	keysLoaded        int64
	ticked            chan struct{}
	closed            bool
}

// Open loads the data into the keyspace, which nothing else may be using yet.
// When it refuses damaged or ambiguous files, it has changed none.
func Open(options Options) (*Store, error) {
	s := &Store{options: options, lastSave: options.Now(), ticked: make(chan struct{})}
	s.settings.Store(&options.Settings)
	options.Journal.SetSyncAlways(options.Settings.Fsync == Always)
	if _, err := options.FS.List(options.Dir); err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	}
	if err := s.start(); err != nil {
		if options.Settings.AppendOnly && vfs.IsReadOnly(err) {
			err = fmt.Errorf("%w. The log is on, and needs to write in %s. To run without it, start with --appendonly no", err, options.Dir)
		}
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

// persistent reports whether the data is meant to outlast the process.
func (s *Settings) persistent() bool { return s.AppendOnly || len(s.SavePoints) > 0 }

// RewriteDue reports whether a log of this size, with this much of it in its base, has grown enough.
func (s *Settings) RewriteDue(base, size int64) bool {
	return s.RewritePercent > 0 && size >= s.RewriteMinSize && float64(size-base)*100 >= float64(base)*float64(s.RewritePercent)
}

// release closes the log and the folder.
func (s *Store) release() error {
	err := s.closeLog()
	s.lockMu.Lock()
	defer s.lockMu.Unlock()
	return errors.Join(err, s.lock.close())
}

// closeLog stores what it can of the journal, and turns it off.
func (s *Store) closeLog() error {
	j := s.options.Journal
	j.Switch(nil)
	err := j.Flush()
	j.Supersede(nil)
	return err
}

// Configure changes the settings. A log that is turned on protects the data from
// the end of its first rewrite, which starts now.
func (s *Store) Configure(settings Settings) error {
	if err := s.lockFor(&settings); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.settings.Swap(&settings)
	s.options.Journal.SetSyncAlways(settings.Fsync == Always)
	switch {
	case settings.AppendOnly == before.AppendOnly:
	case settings.AppendOnly:
		s.rewrites.scheduled = true
		s.startScheduled()
	default:
		if s.job != nil && (s.job.history == &s.rewrites || s.job.history == &s.imports) {
			s.job.cancel()
		}
		s.increment, s.rewrites.scheduled = nil, false
		if err := s.closeLog(); err != nil {
			s.options.Log.Warn("the log was turned off without its last writes", "error", err)
		}
	}
	return nil
}

// Refusal returns the reason why writes cannot be stored now, worded as a reply.
func (s *Store) Refusal() error {
	if err := s.options.Journal.Refusal(); err != nil {
		return fmt.Errorf("MISCONF Errors writing to the AOF file: %w", err)
	}
	if err := s.saveRefusal.Load(); err != nil {
		if settings := s.settings.Load(); settings.StopOnSaveError && len(settings.SavePoints) > 0 {
			return fmt.Errorf("MISCONF Writes are refused while snapshots fail (see stop-writes-on-bgsave-error): %w", *err)
		}
	}
	return nil
}

// Tick does what is due: it stores effects that no client waits for, syncs,
// tries again after a failure, and starts jobs. One goroutine calls it.
func (s *Store) Tick() {
	j, settings := s.options.Journal, s.settings.Load()
	_ = j.Flush() // Refusal has the error.
	if settings.Fsync == Always || settings.Fsync == EverySecond && time.Since(s.lastSync) >= syncInterval {
		s.lastSync = time.Now()
		j.Sync()
	}
	if err := j.Refusal(); (err != nil) != s.refusing {
		if s.refusing = err != nil; s.refusing {
			s.options.Log.Error("refusing writes: the log cannot take them", "error", err)
		} else {
			s.options.Log.Info("accepting writes again")
		}
	}
	s.reserveIDsAhead()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.startDue()
	close(s.ticked)
	s.ticked = make(chan struct{})
}

// syncInterval leaves room within a second for the wait until the next Tick.
const syncInterval = 850 * time.Millisecond

// Synced reports whether the log would keep the journal up to offset through a
// power cut. If not, that may have changed once the channel is closed.
func (s *Store) Synced(offset int64) (bool, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.increment != nil && s.options.Journal.Synced() >= offset, s.ticked
}

// PrepareClose does what Close would while writes still go on, so that its caller
// can keep running if that fails. The caller must hold no key lock.
func (s *Store) PrepareClose(save bool) error {
	err := s.options.Journal.Flush()
	for again := save; again; {
		s.cancelJob()
		err = s.Save() // It holds all that the log may lack.
		again = errors.Is(err, ErrSaving)
	}
	if errors.Is(err, ErrUncommitted) { // The log has all that counts.
		return nil
	}
	return err
}

// Close ends any job and closes the files. With save, it first takes a snapshot
// unless the one on disk is up to date. Nothing may write any more.
func (s *Store) Close(save bool) error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancelJob()
	var err error
	if s.settings.Load().AppendOnly && s.logIncomplete() {
		err = s.runNow(&s.rewrites)
	}
	if status := s.Status(); save && (status.Changes > 0 || !s.snapshotIsCurrent) {
		err = errors.Join(err, s.runNow(&s.saves))
	}
	s.returnIDs()
	return errors.Join(err, s.release())
}

// logIncomplete reports whether only a rewrite can make the log hold the data.
func (s *Store) logIncomplete() bool {
	return s.increment == nil || errors.Is(s.options.Journal.Refusal(), aof.ErrBroken)
}
