//go:build !linux

package process

import "golang.org/x/sys/unix"

// SystemMemory returns the bytes of memory that the machine has, or 0 if the system does not say.
func SystemMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return int64(size)
}
