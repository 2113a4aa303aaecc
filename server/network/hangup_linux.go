package network

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// peerClosed reports whether the other end has closed or reset a socket, even if
// some of what it sent before that is still unread. It never waits, so the scheduler
// is not told of the call.
func peerClosed(fd int) bool {
	poll, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLRDHUP}, unix.Timespec{}
	ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return errno == 0 && ready > 0
}
