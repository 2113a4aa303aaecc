//go:build !linux

package network

import (
	"errors"
	"syscall"
	"time"
)

// Without a poller there is no loop, and each connection has a goroutine.
type poller struct{}

type event struct{}

func newPoller() (*poller, error) { return nil, errors.ErrUnsupported }

func sleepBriefly(time.Duration) { panic(errors.ErrUnsupported) }

func (*event) fd() int                             { panic(errors.ErrUnsupported) }
func (*event) closed() bool                        { panic(errors.ErrUnsupported) }
func (*poller) add(int) error                      { panic(errors.ErrUnsupported) }
func (*poller) remove(int)                         { panic(errors.ErrUnsupported) }
func (*poller) recheck(int)                        { panic(errors.ErrUnsupported) }
func (*poller) poll([]event) []event               { panic(errors.ErrUnsupported) }
func (*poller) wait([]event, bool) ([]event, bool) { panic(errors.ErrUnsupported) }
func (*poller) stop()                              { panic(errors.ErrUnsupported) }
func (*poller) close()                             { panic(errors.ErrUnsupported) }

// peerClosed reports whether the next read would find that the other end has
// closed or reset a socket. Unread bytes hide a close until they are read.
func peerClosed(fd int) bool {
	var b [1]byte
	n, _, err := syscall.Recvfrom(fd, b[:], syscall.MSG_PEEK)
	return err == nil && n == 0 || errors.Is(err, syscall.ECONNRESET)
}
