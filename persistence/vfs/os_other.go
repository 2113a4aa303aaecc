//go:build !linux

package vfs

// Reserve does nothing here, so a full disk shows when a write fails.
func (osFile) Reserve(_, _ int64) error { return nil }
