package command

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/persistence/vfs"
)

// progressInterval is the time between the log lines of a long load.
const progressInterval = 2 * time.Second

var errStillLoading = errors.New("LOADING Redis is loading the dataset in memory")

// disk is the data files' file system, with meters on it.
type disk struct {
	vfs.FS
	// loading is set until Load has finished. Meanwhile, clients must leave the
	// keyspace and the store alone.
	loading atomic.Bool
	// reading is the file that the load has opened last.
	reading atomic.Pointer[meteredFile]

	syncsMu sync.Mutex
	syncs   Timings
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

// Loading reports whether the stored data has yet to be loaded.
func (e *Engine) Loading() bool { return e.disk.loading.Load() }

// logProgress goes on until stop is called.
func (e *Engine) logProgress() (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			if file := e.disk.reading.Load(); file != nil {
				e.log.Info("loading", "file", file.path, "percent", int(file.percent()), "memory", e.UsedMemory())
			}
		}
	}()
	return func() { close(done) }
}

// runsWhileLoading is narrower than the Loading flag: it leaves out what needs
// the store, or the services that start after it.
func (cmd *Command) runsWhileLoading() bool {
	switch family, _, _ := strings.Cut(cmd.Name, "|"); family {
	case "info", "shutdown", "time", "command", "acl", "slowlog", "latency", "monitor":
	case "config":
		return cmd.Name == "config|get"
	default:
		if cmd.Group != "connection" && !cmd.is(WhileSubscribed) || cmd.Name == "client|tracking" {
			return false
		}
	}
	return cmd.is(Loading)
}

// writeLoadingInfo describes the file that is being read, as a log has several.
func writeLoadingInfo(e *Engine, r *report) {
	r.field("loading", 1)
	r.field("async_loading", 0)
	r.field("loading_start_time", e.started.Unix())
	if file := e.disk.reading.Load(); file != nil {
		r.field("loading_total_bytes", file.size)
		r.field("loading_loaded_bytes", file.read.Load())
		r.field("loading_loaded_perc", fmt.Sprintf("%.2f", file.percent()))
	}
}
