package network

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// descriptor is a net.Conn that Go's poller does not know until somebody has to
// wait on it. So a connection that the loop serves wakes no other thread.
type descriptor struct {
	fd            int
	local, remote net.Addr
	// inGoPoller says that file is set.
	inGoPoller atomic.Bool

	mu    sync.Mutex // Keeps fd from being used after free, when its number may be another socket's.
	freed bool
	file  *os.File

	// The argument and result of readOnce, kept here so that no closure is made.
	unfilled []byte
	readErr  error
	readFunc func(fd uintptr) bool
	raw      syscall.RawConn
}

// errWouldBlock is a read that finds nothing, and may not wait.
var errWouldBlock = errors.New("nothing to read yet")

// duplicateSocket returns conn's socket under a descriptor of its own.
func duplicateSocket(conn net.Conn) (*descriptor, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	d := &descriptor{local: conn.LocalAddr(), remote: conn.RemoteAddr()}
	if local, ok := d.local.(*net.UnixAddr); ok { // As CLIENT LIST shows them in Redis.
		d.local = &net.UnixAddr{Net: local.Net, Name: local.Name + ":0"}
		d.remote = d.local
	}
	closed := raw.Control(func(fd uintptr) { d.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return d, errors.Join(closed, err)
}

// asFile returns the socket as a file that can wait. Once freed, that is a closed
// or nil one, whose methods fail.
func (d *descriptor) asFile() *os.File {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil && !d.freed {
		d.file = os.NewFile(uintptr(d.fd), "socket")
		d.inGoPoller.Store(true)
	}
	return d.file
}

// tryRead is Read that never waits.
func (d *descriptor) tryRead(b []byte) (int, error) {
	switch n, err := receive(d.fd, b); {
	case err == syscall.EAGAIN: //nolint:errorlint // It is never wrapped.
		return 0, errWouldBlock
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

// Read is for one goroutine at a time.
func (d *descriptor) Read(b []byte) (_ int, err error) {
	if d.raw == nil {
		if d.raw, err = d.asFile().SyscallConn(); err != nil {
			return 0, err
		}
		d.readFunc = d.readOnce
	}
	d.unfilled = b
	if err = d.raw.Read(d.readFunc); err == nil {
		err = d.readErr
	}
	n := len(b) - len(d.unfilled)
	d.unfilled = nil
	return n, err
}

func (d *descriptor) readOnce(uintptr) (done bool) {
	n, err := d.tryRead(d.unfilled)
	d.unfilled, d.readErr = d.unfilled[n:], err
	return err != errWouldBlock //nolint:errorlint // It is never wrapped.
}

func (d *descriptor) Write(b []byte) (int, error) { return d.asFile().Write(b) }

// Close ends the connection, and every wait on it. Any goroutine may call it.
func (d *descriptor) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.freed {
		return net.ErrClosed
	}
	return unix.Shutdown(d.fd, unix.SHUT_RDWR)
}

// free closes the file descriptor, whose number may then be reused. Only the methods of net.Conn may be called afterwards.
func (d *descriptor) free() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.freed = true; d.file != nil {
		d.file.Close()
	} else {
		_ = unix.Close(d.fd)
	}
}

func (d *descriptor) LocalAddr() net.Addr                { return d.local }
func (d *descriptor) RemoteAddr() net.Addr               { return d.remote }
func (d *descriptor) SetDeadline(t time.Time) error      { return d.asFile().SetDeadline(t) }
func (d *descriptor) SetReadDeadline(t time.Time) error  { return d.asFile().SetReadDeadline(t) }
func (d *descriptor) SetWriteDeadline(t time.Time) error { return d.asFile().SetWriteDeadline(t) }
