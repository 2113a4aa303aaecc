package scripting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"

	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// Failure is an error of a run, with where it arose.
type Failure struct {
	Err error
	// Name is that of the command, trigger or timer.
	Name string
	At   vm.Position
}

// Error words the failure as Redis does a script's.
func (f *Failure) Error() string {
	return fmt.Sprintf("%v script: %s, on %s:%d.", f.Err, f.Name, f.At.Source, f.At.Line)
}

func (f *Failure) Unwrap() error { return f.Err }

// failureLog bounds the rate at which one callback's failures are logged.
type failureLog struct {
	limiter *rate.Limiter
	skipped atomic.Int64
}

func newFailureLog() *failureLog {
	const perSecond, burst = 1, 10
	return &failureLog{limiter: rate.NewLimiter(perSecond, burst)}
}

// writeRaised words an error that no pcall caught.
func (s *state) writeRaised(raised *vm.Error, e *entry, reply resp.Reply) Outcome {
	text, relayed := s.errorText(raised.Value)
	// A nested module has given its own position, which is the one that helps.
	placed := raised.Value == s.builder.placedError
	if !placed && !s.isIntended(raised, e, text, relayed) {
		text, placed = e.fail(errors.New(text), raised.Position, raised.Traceback).Error(), true
	}
	reply.Error(text)
	if caller, nested := reply.(*builder); nested && placed && len(caller.values) > 0 {
		caller.placedError = caller.values[0]
	}
	return Outcome{Failed: true}
}

// isIntended reports whether a module means a raised error as its reply, and so as no fault of its own.
func (s *state) isIntended(raised *vm.Error, e *entry, text string, relayed bool) bool {
	table, isTable := raised.Value.(*vm.Table)
	switch {
	case s.dialect != moduleDialect || !isTable:
		return false
	case relayed: // A standard command answers a key of the wrong type as a built-in one does.
		code, _, _ := strings.Cut(text, " ")
		return e.unit.standard && code == "WRONGTYPE"
	}
	return raised.By == vm.GetField(s.Globals(), "error") && !vm.IsNil(s.inherited(table, "err"))
}

// placeAbort adds a position to the error with which a limit has stopped a module.
func (s *state) placeAbort(abort error, e *entry) error {
	is := func(limit error) bool { return errors.Is(abort, limit) }
	if s.dialect != moduleDialect || !is(ErrMemory) && !slices.ContainsFunc(s.runtime.options.Limits, is) {
		return abort
	}
	if _, nested := errors.AsType[*Failure](abort); nested {
		return abort
	}
	at, traceback := s.AbortedAt()
	return e.fail(abort, at, traceback)
}

// fail gives err its position and, for a module, logs it.
func (e *entry) fail(err error, at vm.Position, traceback []vm.Frame) *Failure {
	failure := &Failure{Err: err, Name: e.name, At: at}
	if e.failures == nil {
		return failure
	}
	if at.Line < 0 { // No Lua function was running, as when a result cannot be sent.
		failure.At = e.declaredAt
	}
	if !e.failures.limiter.Allow() {
		e.failures.skipped.Add(1)
		return failure
	}
	calls := make([]string, len(traceback))
	for i, frame := range traceback {
		calls[i] = frame.String()
	}
	shown := *failure
	if longest := 1000; len(err.Error()) > longest { // It may quote a client's value.
		shown.Err = fmt.Errorf("%.*s...", longest, err)
	}
	attributes := []any{"module", e.unit.module, "error", &shown, "traceback", strings.Join(calls, " < ")}
	if skipped := e.failures.skipped.Swap(0); skipped > 0 {
		attributes = append(attributes, "not-logged", skipped)
	}
	e.runtime.options.Logger.Warn("module raised an error", attributes...)
	return failure
}
