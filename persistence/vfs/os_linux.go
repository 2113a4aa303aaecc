package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync leaves out the file's times, which would cost a further write.
func (f osFile) Sync() error { return f.call("sync", unix.Fdatasync) }

func (f osFile) Reserve(offset, length int64) error {
	return f.call("reserve space for", func(fd int) error {
		// The kernel checks "ulimit -f" only when a file grows.
		var limit unix.Rlimit
		if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && uint64(offset+length) > limit.Cur {
			return unix.EFBIG
		}
		if err := unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, offset, length); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	})
}

func (f osFile) call(op string, call func(fd int) error) error {
	for {
		if err := call(int(f.Fd())); err == nil {
			return nil
		} else if !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}
