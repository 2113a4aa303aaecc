package network

import "golang.org/x/sys/unix"

// cork holds back a socket's last bytes, so that they arrive together with its close.
func cork(fd int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, 1) // A Unix socket has no such option.
}
