package command

import (
	"errors"
	"hash/maphash"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/scripting"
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
	if cmd.is(DenyOOM) && int64(argsSize(args)) > config.ScriptWriteLimit.In(s.engine.config) && !s.tx.Replaying {
		return errWriteLimit // After the call, the memory would be taken already.
	}
	if err := s.extend(cmd, args); err != nil {
		return err
	}
	if r.lockless && (cmd.Keys != nil || s.tx.HoldsAll()) {
		r.lockless = false
		if s.engine.scripts.runtime.Functions.Function(r.call.args[1]) != r.function {
			return keyspace.ErrRestart
		}
	}
	r.wrote = r.wrote || cmd.is(Write)
	if err := s.invoke(cmd, args, reply); err != nil {
		return err
	}
	if cmd.is(Write) {
		if err := r.checkWrites(); err != nil {
			return err
		}
	}
	if !cmd.is(Fast) {
		if r.slowCalls++; r.slowCalls%slowCallsPerPoll == 0 {
			return r.Poll()
		}
	}
	return nil
}

func (r *run) resolve(args [][]byte) (*Command, error) {
	cmd, err := r.call.engine.resolve(args)
	switch {
	case cmd == nil:
		return nil, errors.New("ERR Unknown Redis command called from script")
	case err != nil:
		return cmd, errors.New("ERR Wrong number of args calling Redis command from script")
	}
	return cmd, nil
}

// admit finds the command, and the reason why this run may not call it.
func (r *run) admit(args [][]byte) (*Command, error) {
	cmd, err := r.resolve(args)
	switch {
	case err != nil:
		return cmd, err
	case cmd.is(NoScript):
		return cmd, errors.New("ERR This Redis command is not allowed from script")
	case r.call.restricted():
		if err := r.call.authorizeScripted(cmd, args); err != nil {
			return cmd, err
		}
	}
	switch {
	case cmd.is(Write|MayReplicate) && r.flags.Has(scripting.NoWrites):
		return cmd, errors.New("ERR Write commands are not allowed from read-only scripts.")
	case !cmd.is(Stale) && r.call.engine.withholdsData():
		return cmd, errors.New("ERR Can not execute the command on a stale replica")
	case r.wrote || !cmd.is(Write): // A script that has begun to write may finish.
		return cmd, nil
	}
	return cmd, r.call.refuseScriptWrite(cmd.is(DenyOOM) && !r.flags.Has(scripting.AllowOOM))
}

// refuseScriptWrite returns the reason why a script may not begin to write, or
// nil. grows says that maxmemory applies.
func (s *Session) refuseScriptWrite(grows bool) error {
	if s.tx.Replaying {
		return nil
	}
	if err := s.engine.refuseWrite(); err != nil {
		return err
	}
	if grows && s.outOfMemory {
		return errOutOfMemory
	}
	return nil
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
// both the file and the replicas, or to neither.
func (r *run) SetRepl(targets int) { r.unrecorded = targets == 0 }

// Now implements scripting.Host.
func (r *run) Now() int64 { return r.call.tx.NowMicro() }

// NextID implements scripting.Host.
func (r *run) NextID() (int64, error) {
	c := r.call
	// What holds every lock may have done so because it cannot run twice.
	canRestart := !c.tx.HoldsAll() || c.cmd.module != nil && !c.nested && r.fate.Load() != runFinal
	return c.nextID(r.Now(), canRestart)
}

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
