package engine

import "moonbase/server/command"

// Resolve finds the row for a request of a client or a script.
func (e *Engine) Resolve(args [][]byte) (*command.Spec, error) {
	if e.renames != nil {
		return command.ResolveFrom(e.renames.Lookup(e.Table(), args[0]), args)
	}
	cmd := e.Table().Lookup(args[0])
	if cmd != nil && cmd.Subcommands == nil && cmd.TakesArgs(len(args)) {
		return cmd, nil
	}
	return command.ResolveFrom(cmd, args)
}

// resolveRecord finds the row for a command of a log. Moonbase logs a renamed command under its
// own name, and Redis under the new one.
func (e *Engine) resolveRecord(args [][]byte) (*command.Spec, error) {
	if cmd := e.Table().Lookup(args[0]); cmd != nil {
		return command.ResolveFrom(cmd, args)
	}
	return e.Resolve(args)
}
