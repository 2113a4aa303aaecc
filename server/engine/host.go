package engine

import (
	"cmp"
	"errors"
	"hash/maphash"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/config"
)

// slowCallsPerPoll is how many commands that are not Fast a script may call
// between two polls. The VM cannot know how long such a command takes.
const slowCallsPerPoll = 4

// Call implements scripting.Host.
func (r *run) Call(args [][]byte, reply resp.Reply) error {
	s := r.call.Session
	cmd, err := r.admit(args)
	if err != nil {
		s.countRejection(cmd, err)
		reply.Error(err.Error())
		return nil
	}
	if cmd.Has(command.DenyOOM) && int64(command.ArgsSize(args)) > config.ScriptWriteLimit.In(s.Engine.Config) && !s.tx.Replaying() {
		return command.ErrWriteLimit // After the call, the memory would be taken already.
	}
	if err := s.extend(cmd, args); err != nil {
		return err
	}
	if s.routing.table != nil {
		if err := cmp.Or(s.recheckSlots(cmd, args), r.checkSlot(cmd, s.commonSlot(cmd, args))); errors.Is(err, keyspace.ErrRestart) {
			return err
		} else if err != nil {
			s.countRejection(cmd, err)
			reply.Error(err.Error())
			return nil
		}
	}
	if r.lockless && (cmd.Keys != nil || s.tx.HoldsAll()) {
		r.lockless = false
		if s.Engine.Lua.Functions.Function(r.call.Args[1]) != r.function {
			return keyspace.ErrRestart
		}
	}
	if w := s.Blocked(); w != nil && len(w.inner) > 0 {
		if args = w.resume(args, reply); args == nil {
			return nil
		}
	}
	r.wrote = r.wrote || cmd.Has(command.Write)
	if err := s.invoke(cmd, args, reply); err != nil {
		return err
	}
	if cmd.Has(command.Write) {
		if err := r.checkWrites(); err != nil {
			return err
		}
	}
	if !cmd.Has(command.Fast) {
		if r.slowCalls++; r.slowCalls%slowCallsPerPoll == 0 {
			return r.Poll()
		}
	}
	return nil
}

func (r *run) resolve(args [][]byte) (*command.Spec, error) {
	e := r.call.Engine
	cmd, err := e.Resolve(args)
	// A command that a reload has overtaken calls the others as they were with it.
	if cmd == nil || cmd.Module != nil {
		if caller := r.call.Spec.Module; caller != nil && caller.Table != nil && (cmd == nil || cmd.Module.Table != caller.Table) {
			cmd, err = command.ResolveFrom(e.renames.Lookup(caller.Table, args[0]), args)
		}
	}
	switch {
	case cmd == nil:
		return nil, errors.New("ERR Unknown Redis command called from script")
	case err != nil:
		return cmd, errors.New("ERR Wrong number of args calling Redis command from script")
	}
	return cmd, nil
}

// Permits implements scripting.Host.
func (r *run) Permits(args [][]byte) (bool, error) {
	cmd, err := r.resolve(args)
	switch {
	case cmd == nil:
		return false, errors.New("Invalid command passed to redis.acl_check_cmd()")
	case err != nil:
		return false, errors.New("Wrong number of args for redis.acl_check_cmd()")
	}
	return r.call.permits(cmd, args), nil
}

// SetRepl implements scripting.Host. There is one journal, so a write goes to
// both the file and the replicas, or to neither. In a cluster it always goes, or the members would differ.
func (r *run) SetRepl(targets int) { r.unrecorded = targets == 0 && r.call.Engine.Route == nil }

// Now implements scripting.Host.
func (r *run) Now() int64 { return r.call.tx.NowMicro() }

// NextID implements scripting.Host.
func (r *run) NextID() (int64, error) {
	c := r.call
	// What holds every lock may have done so because it cannot run twice.
	canRestart := !c.tx.HoldsAll() || c.Spec.Module != nil && !c.Nested && r.state.Load() != runFinal
	return c.nextID(r.Now(), canRestart)
}

// OverMaxMemory implements scripting.Host.
func (r *run) OverMaxMemory() bool { return r.call.outOfMemory }

// loggedLines remembers what the scripts of one request have logged.
type loggedLines struct {
	request  int64
	restarts int
	hashes   []uint64
	next     int // How many of hashes this attempt has logged or repeated.
}

const maxLoggedLines = 1024

var loggedLineSeed = maphash.MakeSeed()

// Logged implements scripting.Host. After a restart, lines count as repeats for
// as long as they follow those of the earlier attempt.
func (r *run) Logged(line string) bool {
	c, l := r.call, &r.call.logged
	if l.request != c.requests {
		*l = loggedLines{request: c.requests, hashes: l.hashes[:0]}
	}
	if restarts := c.tx.Restarts(); restarts != l.restarts {
		l.restarts, l.next = restarts, 0
	}
	if l.next == maxLoggedLines {
		return false
	}
	hash := maphash.String(loggedLineSeed, line)
	repeated := l.next < len(l.hashes) && l.hashes[l.next] == hash
	if !repeated {
		l.hashes = append(l.hashes[:l.next], hash)
	}
	l.next++
	return repeated
}
