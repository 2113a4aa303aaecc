package moduletest

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"

	"moonbase/scripting"
)

// moduleLog is the log of a test's engine. It shows what modules print, which is of use to
// their author, and none of the engine's own news. It remembers the last failure of a module.
type moduleLog struct {
	slog.Handler
	lastFailure *atomic.Pointer[scripting.Failure]
}

func newModuleLog() moduleLog {
	return moduleLog{slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}), new(atomic.Pointer[scripting.Failure])}
}

func (l moduleLog) WithAttrs(attributes []slog.Attr) slog.Handler {
	return moduleLog{l.Handler.WithAttrs(attributes), l.lastFailure}
}

func (l moduleLog) Handle(ctx context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		if failure, ok := attribute.Value.Any().(*scripting.Failure); ok {
			l.lastFailure.Store(failure)
		}
	}
	if record.Message != scripting.ScriptLogMessage {
		return nil
	}
	return l.Handler.Handle(ctx, record)
}
