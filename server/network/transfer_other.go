//go:build !linux || race

package network

import "syscall"

func receive(fd int, b []byte) (int, error) { return syscall.Read(fd, b) }

func send(fd int, b []byte) (int, error) { return syscall.Write(fd, b) }
