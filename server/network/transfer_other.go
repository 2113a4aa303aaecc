//go:build !linux || race

package network

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func receive(fd int, b []byte) (int, error) { return syscall.Read(fd, b) }

func send(fd int, b []byte) (int, error) { return syscall.Write(fd, b) }

func sendAll(fd int, chunks [][]byte) (int, error) { return unix.Writev(fd, chunks) }
