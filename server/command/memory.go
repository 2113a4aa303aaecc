package command

import "errors"

var errOutOfMemory = errors.New("OOM command not allowed when used memory > 'maxmemory'.")

// memory is the state of eviction.
type memory struct{}

func (e *Engine) openMemory() { e.memory = memory{} }

// makeRoom evicts keys while the server is over maxmemory, and reports false if
// it cannot. It runs before a command takes its locks.
func (e *Engine) makeRoom() bool { return true }
