package scripting

import (
	"moonbase/datatypes/resp"
	"moonbase/scripting/lua/vm"
)

// entry is a Lua function that the server can call.
type entry struct {
	runtime *Runtime
	unit    *unit
	slot    int
	name    string // For error replies.

	// For a module only.
	declaredAt vm.Position
	failures   *failureLog
}

// run calls the entry. pushArgs pushes its arguments and returns how many. Lua
// values can outlive the run in the state own. If that is nil, the run has a
// state from the pool, which keeps nothing of it.
func (e *entry) run(d dialect, own *state, host Host, reply resp.Reply, pushArgs func(*state) int) (Outcome, error) {
	s := own
	if own == nil {
		s = e.runtime.takeState(d)
	}
	s.begin(host)
	s.module = e.unit.module
	s.reply, s.discard = reply, false
	function, err := s.entryPoint(e)
	if err == nil {
		if own == nil {
			s.Begin()
		}
		s.Push(function)
		err = s.Start(pushArgs(s), 1)
	}
	var block *Block
	if err == nil {
		returned := s.Pop()
		if block = blockIn(returned); block == nil {
			err = s.Protect(func() {
				if s.memo != nil {
					returned = s.keep(returned)
				}
				s.encoder.encode(returned, s.builder.protocol)
			})
		}
	}

	// Nothing can abort the run from here on, so it is safe to write.
	outcome, abort := Outcome{Block: block}, aborted(err)
	switch {
	case abort != nil:
		outcome, abort = Outcome{}, s.placeAbort(abort, e)
	case err != nil:
		outcome = s.writeRaised(err.(*vm.Error), e, reply) //nolint:errorlint // As in aborted.
	case block == nil:
		outcome.Failed = s.encoder.result[0].kind == errorElement
		s.encoder.result.write(reply)
	}
	outcome.Discard = s.discard
	s.dropLargeBuffers()
	s.Reset(abort == nil)
	s.host, s.reply, s.memo = nil, nil, nil
	if own == nil {
		e.runtime.returnState(s)
	}
	return outcome, abort
}

// dropLargeBuffers keeps an idle state small. What a small run leaves in the
// buffers is not worth clearing: no later run can see it.
func (s *state) dropLargeBuffers() {
	if s.AllocatedBytes() > maxKeptValues*valueBytes || cap(s.encoder.result)+cap(s.builder.values) > maxKeptValues {
		s.words, s.encoder.result, s.builder.values = nil, nil, nil
	}
}

// entryPoint returns e's function in s, instantiating its unit on first sight.
func (s *state) entryPoint(e *entry) (vm.Value, error) {
	entries := s.instances.of(e.unit)
	if entries == nil {
		var err error
		if entries, err = s.instantiate(e.unit); err != nil {
			return nil, err
		}
	}
	if s.json != nil {
		s.json.BeginRun(e.unit.json)
	}
	return entries[e.slot], nil
}

// relayedField marks an error table that holds a command's own error.
const relayedField = "ignore_error_stats_update"

// errorText words a raised value as an error reply.
func (s *state) errorText(v vm.Value) (text string, relayed bool) {
	table, isTable := v.(*vm.Table)
	if !isTable {
		text, ok := s.ToString(v)
		if !ok {
			text = v.String()
		}
		return "ERR " + untilZero(text), false
	}
	text, ok := s.ToString(s.inherited(table, "err"))
	if !ok {
		text = "ERR unknown error"
	}
	return untilZero(text), vm.GetField(table, relayedField) == vm.True
}

// inherited returns a field of table, or of the tables that its __index leads
// to. The run is over, so it calls no function.
func (s *state) inherited(table *vm.Table, name string) vm.Value {
	const longestChain = 100
	v := vm.GetField(table, name)
	for range longestChain {
		parent, ok := s.Metamethod(table, "__index").(*vm.Table)
		if !ok || !vm.IsNil(v) {
			break
		}
		table, v = parent, vm.GetField(parent, name)
	}
	return v
}
