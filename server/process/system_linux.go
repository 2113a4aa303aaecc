package process

import "golang.org/x/sys/unix"

// SystemMemory returns the bytes of memory that the machine has.
func SystemMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad argument.
	return int64(info.Totalram) * int64(info.Unit)
}
