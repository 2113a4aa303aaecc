package server

import "golang.org/x/sys/unix"

// peerClosed reports whether the other end has closed or reset a socket, even if
// some of what it sent before that is still unread.
func peerClosed(fd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return ready > 0
}
