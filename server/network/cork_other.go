//go:build !linux

package network

// cork needs Linux.
func cork(int) {}
