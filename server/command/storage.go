package command

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence"
	"moonbase/persistence/journal"
	"moonbase/persistence/vfs"
	"moonbase/scripting"
	"moonbase/server/config"
	"moonbase/server/process"
)

// storage is the engine's link to its files.
type storage struct {
	journal *journal.Journal
	store   *persistence.Store
	// finalSave, once SHUTDOWN has set it, says whether to save at the end.
	finalSave atomic.Pointer[bool]
}

// storageInterval is the longest that an effect stays unwritten when no client
// waits for it.
const storageInterval = 100 * time.Millisecond

// fileSystem is a variable so that tests can crash it.
var fileSystem vfs.FS = vfs.OS{}

// DataPaths returns where cfg puts the data files.
func DataPaths(cfg *config.Config) persistence.Paths {
	return persistence.Paths{
		Dir: config.Dir.In(cfg), Snapshot: config.DBFilename.In(cfg),
		LogDir: config.AppendDirname.In(cfg), LogName: config.AppendFilename.In(cfg),
	}
}

func (e *Engine) openJournal() keyspace.Journal {
	e.storage.journal = journal.New()
	return e.openReplication(e.storage.journal)
}

// openStorage loads the stored data.
func (e *Engine) openStorage() (err error) {
	replayer := e.NewSession(nil)
	replayer.tx.Replaying = true
	defer replayer.Close()
	e.storage.store, err = persistence.Open(persistence.Options{
		FS: &e.disk, Paths: DataPaths(e.config), Settings: e.storageSettings(),
		LogChosen: e.config.Explicit(config.AppendOnly.Row), KeepTornTail: !config.AOFLoadTruncated.In(e.config),
		Keyspace: e.keyspace, Journal: e.storage.journal, Log: e.log, Now: e.clock.Now, ExpectGrowth: process.ExpectGrowth,
		Facts:     [][2]string{{"redis-ver", RedisVersion}, {"moonbase-ver", Version}},
		Libraries: e.storedLibraries, SetLibraries: e.setStoredLibraries, Replay: replayer.replay,
	})
	if err != nil {
		return err
	}
	for _, reset := range statResets { // Replayed commands are not this run's.
		reset(e)
	}
	watchStorage(e, config.AppendOnly, config.StopWritesOnBgsaveError, config.RDBCompression)
	watchStorage(e, config.AutoAOFRewritePercentage, config.AutoAOFRewriteMinSize, config.RDBKeySaveDelay)
	watchStorage(e, config.AppendFsync)
	watchStorage(e, config.Save)
	e.every(storageInterval, e.storage.store.Tick)
	return nil
}

func watchStorage[T any](e *Engine, settings ...config.Setting[T]) {
	for _, setting := range settings {
		setting.Watch(e.config, func(T) error { return e.storage.store.Configure(e.storageSettings()) })
	}
}

func (e *Engine) storageSettings() persistence.Settings {
	cfg := e.config
	settings := persistence.Settings{
		AppendOnly: config.AppendOnly.In(cfg), Fsync: persistence.Fsync(config.AppendFsync.In(cfg)),
		StopOnSaveError: config.StopWritesOnBgsaveError.In(cfg), Compress: config.RDBCompression.In(cfg),
		RewritePercent: config.AutoAOFRewritePercentage.In(cfg), RewriteMinSize: config.AutoAOFRewriteMinSize.In(cfg),
		KeyDelay: time.Duration(config.RDBKeySaveDelay.In(cfg)) * time.Microsecond,
	}
	for _, point := range config.Save.In(cfg) {
		settings.SavePoints = append(settings.SavePoints, persistence.SavePoint(point))
	}
	return settings
}

// storedLibraries returns the source of each library that no file owns.
func (e *Engine) storedLibraries() (sources []string) {
	for _, library := range e.scripts.runtime.Functions.List() {
		if library.Path == "" {
			sources = append(sources, library.Code)
		}
	}
	return sources
}

func (e *Engine) setStoredLibraries(sources []string) (err error) {
	libraries := make([]*scripting.Library, len(sources))
	for i, source := range sources {
		if libraries[i], err = e.scripts.runtime.CompileLibrary(source, 0); err != nil {
			return err
		}
	}
	return e.scripts.runtime.Functions.Add(scripting.Flush, libraries...)
}

var errNotInLog = errors.New("ERR This command has no place in a log")

// resolveEffect finds a command of a log or of a primary's stream.
func (s *Session) resolveEffect(args [][]byte) (*Command, error) {
	cmd, err := s.engine.resolveRecord(args)
	// Redis 6 can log scripts, and a replica's log can hold messages.
	if err == nil && !cmd.is(Write|MayReplicate) && cmd.Group != "scripting" && cmd.Name != "select" && cmd.Name != "ping" {
		err = errNotInLog
	}
	return cmd, err
}

// replay runs a command from the log. It was admitted when it first ran, so only
// its own error can stop it.
func (s *Session) replay(args [][]byte) error {
	cmd, err := s.resolveEffect(args)
	if err != nil {
		return err
	}
	s.Out.Truncate(0)
	s.transact(cmd, args)
	return s.repliedError()
}

// repliedError returns the reply that Out holds, if that is an error.
func (s *Session) repliedError() error {
	if text, failed := bytes.CutPrefix(s.Out.Buf, []byte("-")); failed {
		return errors.New(string(bytes.TrimSpace(text)))
	}
	return nil
}

func (e *Engine) closeStorage() error {
	save := len(config.Save.In(e.config)) > 0
	if chosen := e.storage.finalSave.Load(); chosen != nil {
		save = *chosen
	}
	return e.storage.store.Close(save)
}

// Journal is what a reply waits for, up to the offset that its session has Seen.
func (e *Engine) Journal() *journal.Journal { return e.storage.journal }

// refuseWrite returns the reason why writes cannot be stored now, or nil.
func (e *Engine) refuseWrite() error {
	if e.storage.store == nil { // A script in the log is being replayed.
		return nil
	}
	if err := e.replication.Refusal(); err != nil {
		return err
	}
	return e.storage.store.Refusal()
}
