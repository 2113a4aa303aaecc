// Package storage puts an engine's data on disk and on its replicas.
//
// A Storage is the engine's log: each transaction goes to the append-only file and to the
// replicas. It is made first, given to engine.New, and then told to Load. It also carries
// out changes of role. The formats are in package persistence, and the protocol in replication.
package storage

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"moonbase/persistence"
	"moonbase/persistence/journal"
	"moonbase/persistence/vfs"
	"moonbase/server/config"
	"moonbase/server/engine"
	"moonbase/server/process"
	"moonbase/server/replication"
	"moonbase/server/version"
)

// tickInterval is the longest that an effect stays unwritten when no client waits for it.
const tickInterval = 100 * time.Millisecond

// Storage implements engine.Storage.
type Storage struct {
	// Writer is the journal's way into the append-only file.
	*journal.Writer
	// Files is nil while the engine is loading.
	Files       *persistence.Store
	Replication *replication.Node
	// Member is nil outside cluster mode.
	Member *Member

	config   *config.Config
	log      *slog.Logger
	engine   *engine.Engine
	disk     disk
	dial     Dial
	failover atomic.Pointer[Failover] // Nil unless FAILOVER is under way.
}

// New returns a Storage that has opened no file of fsys yet.
func New(cfg *config.Config, log *slog.Logger, fsys vfs.FS, dial Dial) *Storage {
	s := &Storage{Writer: journal.NewWriter(), config: cfg, log: log, disk: disk{FS: fsys}, dial: dial}
	s.openReplication()
	return s
}

// DataPaths returns where cfg puts the data files.
func DataPaths(cfg *config.Config) persistence.Paths {
	return persistence.Paths{
		Dir: config.Dir.In(cfg), Snapshot: config.DBFilename.In(cfg),
		LogDir: config.AppendDirname.In(cfg), LogName: config.AppendFilename.In(cfg),
	}
}

// Load reads the stored data into e, and starts the background work. After an error it needs no Close.
func (s *Storage) Load(e *engine.Engine) (err error) {
	s.engine = e
	defer s.logProgress()()
	// The log may load and later delete a library that has the name of one in the modules folder.
	putFilesBack := e.Modules.SetLibrariesAside()
	s.Files, err = persistence.Open(persistence.Options{
		FS: &s.disk, Paths: DataPaths(s.config), Settings: s.settings(),
		LogChosen: s.config.Explicit(config.AppendOnly.Row), KeepTornTail: !config.AOFLoadTruncated.In(s.config),
		Keyspace: e.Keyspace, Journal: s.Writer, Log: s.log, Now: e.Clock.Now, ExpectGrowth: process.ExpectGrowth,
		Modules: e.Modules.Deployed, SetModules: e.Modules.Restore,
		AuxFields: [][2]string{{"redis-ver", version.Redis}, {"moonbase-ver", version.Moonbase}},
		Libraries: e.StoredLibraries, SetLibraries: e.SetStoredLibraries, Applier: e.NewReplayApplier(), Member: s.Member.files(),
	})
	if err != nil {
		return err
	}
	if err := putFilesBack(); err != nil {
		return errors.Join(err, s.close(false))
	}
	watch(s, config.AppendOnly, config.StopWritesOnBgsaveError, config.RDBCompression)
	watch(s, config.AutoAOFRewritePercentage, config.AutoAOFRewriteMinSize, config.RDBKeySaveDelay)
	watch(s, config.AppendFsync)
	watch(s, config.Save)
	e.Every(tickInterval, s.Files.Tick)
	if s.Member != nil {
		s.Member.start()
	} else {
		s.startReplication()
	}
	return nil
}

func watch[T any](s *Storage, settings ...config.Setting[T]) {
	for _, setting := range settings {
		setting.Watch(s.config, func(T) error { return s.Files.Configure(s.settings()) })
	}
}

func (s *Storage) settings() persistence.Settings {
	cfg := s.config
	settings := persistence.Settings{
		AppendOnly: config.AppendOnly.In(cfg) && s.Member == nil, Fsync: persistence.Fsync(config.AppendFsync.In(cfg)),
		StopOnSaveError: config.StopWritesOnBgsaveError.In(cfg), Compress: config.RDBCompression.In(cfg),
		RewritePercent: config.AutoAOFRewritePercentage.In(cfg), RewriteMinSize: config.AutoAOFRewriteMinSize.In(cfg),
		KeyDelay: time.Duration(config.RDBKeySaveDelay.In(cfg)) * time.Microsecond,
	}
	for _, point := range config.Save.In(cfg) {
		settings.SavePoints = append(settings.SavePoints, persistence.SavePoint(point))
	}
	return settings
}

// Close saves a snapshot if that is asked for, and closes the files. The engine must be closed first.
func (s *Storage) Close() error {
	return s.close(s.engine.SavesAtClose(len(config.Save.In(s.config)) > 0))
}

func (s *Storage) close(save bool) error {
	if s.Member == nil {
		return s.Files.Close(save)
	}
	return errors.Join(s.Files.PrepareClose(save), s.Member.Node.Close(), s.Files.Close(false))
}
