//go:build !linux

package network

import (
	"errors"
	"syscall"
)

// peerClosed reports whether the next read would find that the other end has
// closed or reset a socket. Unread bytes hide a close until they are read.
func peerClosed(fd int) bool {
	var b [1]byte
	n, _, err := syscall.Recvfrom(fd, b[:], syscall.MSG_PEEK)
	return err == nil && n == 0 || errors.Is(err, syscall.ECONNRESET)
}
