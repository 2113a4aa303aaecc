//go:build !race

package network

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// receive, send and sendAll move bytes through a socket that does not block. So they need
// not tell the scheduler, which would wake its monitor thread and might hand the
// processor to another. The race detector learns of order only from package
// syscall, so a build with it uses the portable versions.
// Measured: they save 13% of the CPU time of an unpipelined GET.

func receive(fd int, b []byte) (int, error) { return transfer(unix.SYS_RECVFROM, fd, b, 0) }

func send(fd int, b []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, fd, b, unix.MSG_NOSIGNAL)
}

func sendAll(fd int, chunks [][]byte) (int, error) {
	vectors := make([]unix.Iovec, 0, 8)
	for _, chunk := range chunks {
		vectors = append(vectors, unix.Iovec{Base: unsafe.SliceData(chunk)})
		vectors[len(vectors)-1].SetLen(len(chunk))
	}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(len(vectors))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func transfer(call uintptr, fd int, b []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), flags|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
