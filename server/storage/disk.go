package storage

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/persistence/vfs"
	"moonbase/server/stats"
)

// progressInterval is the time between the log lines of a long load.
const progressInterval = 2 * time.Second

// disk is the data files' file system, with meters on it.
type disk struct {
	vfs.FS
	// loading is set while the stored data is read.
	loading atomic.Bool
	// reading is the file that the load has opened last.
	reading atomic.Pointer[meteredFile]

	syncsMu sync.Mutex
	syncs   stats.Timings
}

type meteredFile struct {
	vfs.File
	disk *disk
	path string
	size int64
	read atomic.Int64
}

func (d *disk) OpenFile(path string, flags int) (vfs.File, error) {
	file, err := d.FS.OpenFile(path, flags)
	if err != nil {
		return nil, err
	}
	metered := &meteredFile{File: file, disk: d, path: path}
	if flags == os.O_RDONLY && d.loading.Load() {
		info, _ := d.Stat(path) // Only the progress depends on it.
		metered.size = info.Size
		d.reading.Store(metered)
	}
	return metered, nil
}

func (f *meteredFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(b, offset)
	f.read.Store(offset + int64(n))
	return n, err
}

func (f *meteredFile) Sync() error {
	began := time.Now()
	err := f.File.Sync()
	took := time.Since(began)
	f.disk.syncsMu.Lock()
	defer f.disk.syncsMu.Unlock()
	f.disk.syncs.Record(took)
	f.disk.syncs.Total += took
	return err
}

func (f *meteredFile) percent() float64 {
	return 100 * float64(f.read.Load()) / float64(max(f.size, 1))
}

// logProgress goes on until stop is called.
func (s *Storage) logProgress() (stop func()) {
	s.disk.loading.Store(true)
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			if file := s.disk.reading.Load(); file != nil {
				s.log.Info("loading", "file", file.path, "percent", int(file.percent()), "memory", s.engine.Memory.Used())
			}
		}
	}()
	return func() {
		s.disk.loading.Store(false)
		close(done)
	}
}

// Progress describes the file that the load is reading, as a log has several.
func (s *Storage) Progress() (size, read int64, percent float64, reading bool) {
	file := s.disk.reading.Load()
	if file == nil {
		return 0, 0, 0, false
	}
	return file.size, file.read.Load(), file.percent(), true
}

// Syncs reports how long the data files have taken to sync.
func (s *Storage) Syncs() *stats.Timings {
	s.disk.syncsMu.Lock()
	defer s.disk.syncsMu.Unlock()
	return new(s.disk.syncs)
}
