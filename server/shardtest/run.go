package shardtest

import (
	"context"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"moonbase/persistence/vfs"
	"moonbase/server/clock"
	"moonbase/server/engine"
)

// run is one process of a node. Its goroutines outlive a kill, but then reach neither
// the disk, the network nor the log.
type run struct {
	engine   *engine.Engine
	node     *Node
	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	ended    chan error
	// paused, unless nil, is closed when the run goes on.
	paused atomic.Pointer[chan struct{}]
	// changing is shared by the changes to the disk, which fail once changesLeft is used up.
	changing    sync.RWMutex
	changesLeft atomic.Int64
	killed      atomic.Bool
}

func newRun(n *Node, listener net.Listener) *run {
	r := &run{node: n, listener: listener, ended: make(chan error, 1)}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.changesLeft.Store(math.MaxInt64)
	return r
}

func (r *run) kill() {
	r.killed.Store(true)
	r.node.shard.network.closeAll(r)
	r.changing.Lock()
	defer r.changing.Unlock()
	r.changesLeft.Store(0)
	r.listener.Close()
	r.stop()
}

// Write takes a line of the log.
func (r *run) Write(line []byte) (int, error) {
	if r.killed.Load() {
		return len(line), nil
	}
	return r.node.shard.log.Write(line)
}

// proceed waits while the run is paused. r may be nil.
func (r *run) proceed() {
	if r == nil {
		return
	}
	if resumed := r.paused.Load(); resumed != nil {
		select {
		case <-*resumed:
		case <-r.ctx.Done():
		}
	}
}

// runClock is the real one, but for the node's skew.
type runClock struct {
	clock.System
	run *run
}

func (c runClock) Now() time.Time {
	c.run.proceed()
	return time.Now()
}

func (c runClock) Wall() time.Time {
	return c.Now().Round(0).Add(time.Duration(c.run.node.skew.Load()))
}

func (r *run) change(apply func() error) error {
	r.proceed()
	r.changing.RLock()
	defer r.changing.RUnlock()
	if r.changesLeft.Add(-1) < 0 {
		return syscall.EIO
	}
	return apply()
}

// runDisk is the node's disk as one run has it.
type runDisk struct {
	vfs.FS
	run *run
}

func (d runDisk) OpenFile(path string, flags int) (vfs.File, error) {
	var file vfs.File
	open := func() (err error) {
		file, err = d.FS.OpenFile(path, flags)
		return err
	}
	var err error
	if flags&os.O_CREATE != 0 {
		err = d.run.change(open)
	} else {
		err = open()
	}
	return runFile{file, d.run}, err
}

func (d runDisk) SetModified(path string, t time.Time) error {
	return d.run.change(func() error { return d.FS.SetModified(path, t) })
}

func (d runDisk) Rename(from, to string) error {
	return d.run.change(func() error { return d.FS.Rename(from, to) })
}

func (d runDisk) Remove(path string) error {
	return d.run.change(func() error { return d.FS.Remove(path) })
}

func (d runDisk) Mkdir(path string) error {
	return d.run.change(func() error { return d.FS.Mkdir(path) })
}

func (d runDisk) SyncDir(dir string) error {
	return d.run.change(func() error { return d.FS.SyncDir(dir) })
}

type runFile struct {
	vfs.File
	run *run
}

func (f runFile) WriteAt(b []byte, offset int64) (n int, err error) {
	err = f.run.change(func() error {
		n, err = f.File.WriteAt(b, offset)
		return err
	})
	return n, err
}

func (f runFile) Truncate(size int64) error {
	return f.run.change(func() error { return f.File.Truncate(size) })
}

// Sync takes a while, so that a power cut can come between a write and its sync.
func (f runFile) Sync() error {
	time.Sleep(200 * time.Microsecond)
	return f.run.change(f.File.Sync)
}
