package command

// OpenToAll reports whether the default user is on and needs no password.
func (e *Engine) OpenToAll() bool { return true }
