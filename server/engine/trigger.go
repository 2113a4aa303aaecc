package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/modules"
	"moonbase/scripting"
	"moonbase/server/command"
)

// A command that names a watched key runs between the two halves of each trigger, with undo
// on: every before, then the handler, then the after of each key that it has changed.

// maxTriggerDepth bounds how deep triggers may cause each other.
const maxTriggerDepth = 16

// fewKeys are quicker to search one by one than to put in a map.
const fewKeys = 8

var errTriggerDepth = fmt.Errorf("ERR Triggers are nested more than %d deep", maxTriggerDepth)

var eventNames = [...]string{modules.EventWrite: "write", modules.EventDelete: "delete", modules.EventExpire: "expire", modules.EventEvict: "evict"}

// triggerState is a session's part in running triggers.
type triggerState struct {
	// firings is a stack, with a stretch for each command that is under way.
	firings []firing
	depth   int
	// removed is the outcome of removeWatched.
	removed bool
	// ran says that the transaction has run Lua that its client did not ask for.
	ran bool

	// due are the keys whose expiry must come before the transaction. With drain, that is all that are due.
	due   []keyspace.DueKey
	drain bool
	// postponed is the reason why expiry must wait for now. Keys that are due stay hidden.
	postponed error
}

// firing is one trigger's dealings with one key.
type firing struct {
	job  *Job
	db   int
	key  []byte
	memo scripting.Memo
	// failure is that of before. It counts only if after is due.
	failure error
	// prepared says that before has had its turn, and spent that after has.
	prepared, spent bool
}

// isWatched reports whether a command must go through runWatched. A script's own calls do.
func (s *Session) isWatched(cmd *command.Spec, args [][]byte) bool {
	switch {
	case cmd.Flags&(command.ReadOnly|command.Blocking) == command.ReadOnly, cmd.Has(command.MayReplicate | command.OwnTriggers), cmd.Module != nil:
		return false
	case cmd.Has(command.DynamicKeys): // It may yet find a key that is due, and must then be undone.
		return cmd.Keys != nil && s.applier == nil
	}
	return s.namesWatchedKey(cmd, args)
}

func (s *Session) namesWatchedKey(cmd *command.Spec, args [][]byte) bool {
	if cmd.SoleKey > 0 {
		return s.tx.TriggersOf(args[cmd.SoleKey]) != nil && s.applier == nil
	}
	return s.applier == nil && slices.ContainsFunc(s.keyIndexes(cmd, args), func(i int) bool { return s.tx.TriggersOf(args[i]) != nil })
}

// runWatched is the handler of such a command, and its triggers.
func (c *Call) runWatched() error {
	tx, state := c.tx, &c.triggers
	first, horizon, hadUndo, replyStart := len(state.firings), tx.Horizon(), tx.UndoEnabled(), c.Out.Len()
	err := c.listFirings()
	if err == nil && !c.Spec.Has(command.Write) {
		return c.Spec.Run(&c.Call)
	}
	savepoint := tx.Savepoint()
	if err == nil {
		err = c.runBefores(first, false)
	}
	if err == nil {
		err = c.runBetweenTriggers(first)
	}
	c.dropFirings(first)
	tx.SetHorizon(horizon)
	if err != nil {
		c.Recorded = true
		if !errors.Is(err, keyspace.ErrRestart) {
			c.undo(savepoint)
		}
		if builder, ok := c.Reply.(interface{ Discard() }); ok {
			builder.Discard()
		} else {
			c.Out.Truncate(replyStart)
		}
	}
	if c.Nested && !hadUndo && !errors.Is(err, keyspace.ErrRestart) { // What encloses this command holds every lock and needs no undo.
		tx.DisableUndo()
	}
	return err
}

// listFirings adds one for each trigger of each key that the command may change. It fails if one of its keys is due.
func (c *Call) listFirings() error {
	databases := append(make([]int, 0, 2), c.selected)
	if c.Spec.Databases != nil {
		others := c.Spec.Databases(c.Args)
		if n := len(others) - 1; n >= 0 && others[n] != c.selected && 0 <= others[n] && others[n] < c.tx.Databases() {
			databases = append(databases, others[n])
		}
	}
	var seen map[string]bool // For a command with too many keys to search its firings.
	if len(c.Args) > 2*fewKeys && c.Spec.SoleKey == 0 {
		seen = map[string]bool{}
	}
	first := len(c.triggers.firings)
	for i := range c.Spec.Keys {
		// XREADGROUP alone writes to keys that it declares as read.
		spec := &c.Spec.Keys[i]
		writes := c.Spec.Has(command.Write) && (spec.Flags&command.RO == 0 || len(c.Spec.Keys) == 1)
		c.indexes = spec.AppendIndexes(c.indexes[:0], c.Args)
		for _, index := range c.indexes {
			key := c.Args[index]
			hasKey := func(f firing) bool { return bytes.Equal(f.key, key) }
			if c.tx.TriggersOf(key) == nil || seen[string(key)] || seen == nil && slices.ContainsFunc(c.triggers.firings[first:], hasKey) {
				continue
			}
			for _, db := range databases {
				if c.tx.DB(db).Peek(key); writes {
					c.addFirings(db, key, modules.EventWrite|modules.EventDelete)
				}
			}
			if seen != nil && writes {
				seen[string(key)] = true
			}
		}
	}
	return c.CheckDue(true)
}

func (s *Session) addFirings(db int, key []byte, events modules.Events) {
	for _, t := range s.tx.TriggersOf(key) {
		if job := t.Handler.(*Job); job.Trigger.Events&events != 0 {
			s.triggers.firings = append(s.triggers.firings, firing{job: job, db: db, key: key})
		}
	}
}

func (s *Session) dropFirings(first int) {
	const kept = 64
	if clear(s.triggers.firings[first:]); first == 0 && cap(s.triggers.firings) > kept {
		s.triggers.firings = nil
	}
	s.triggers.firings = s.triggers.firings[:first]
}

// runBefores returns only passing trouble.
func (s *Session) runBefores(first int, removal bool) error {
	for i := first; i < len(s.triggers.firings); i++ {
		f := &s.triggers.firings[i] // A before cannot write, so the stack stays where it is.
		before := f.job.Trigger.Before
		if before == nil || f.prepared {
			continue
		}
		err := s.runJob(s.triggerRun(f, removal), f.db, scripting.NoWrites, func(host scripting.Host, reply resp.Reply) (scripting.Outcome, error) {
			return before.RunBefore(host, f.key, &f.memo, reply)
		})
		if _, failed := errors.AsType[JobFailure](err); err != nil && !failed {
			return err
		}
		f.failure, f.prepared = err, true
	}
	return nil
}

// runAfter runs the second half of a firing, and counts the whole.
func (s *Session) runAfter(f *firing, event modules.Events) (failed bool, err error) {
	switch err = f.failure; {
	case err != nil:
	case s.triggers.depth == maxTriggerDepth:
		err = JobFailure{errTriggerDepth}
	default:
		run := s.triggerRun(f, event&(modules.EventExpire|modules.EventEvict) != 0)
		run.unrefusable = event != modules.EventWrite
		s.triggers.depth++
		err = s.runJob(run, f.db, 0, func(host scripting.Host, reply resp.Reply) (scripting.Outcome, error) {
			return f.job.Trigger.After.RunAfter(host, f.key, eventNames[event], f.memo, reply)
		})
		s.triggers.depth--
	}
	return s.countJob(f.job, err), err
}

// keyChange is what a command has done to one key.
type keyChange struct {
	db  int
	key string
}

func (c *Call) runBetweenTriggers(first int) error {
	tx, end := c.tx, len(c.triggers.firings)
	writes := tx.Writes()
	tx.TrackChanges()
	err := c.Spec.Run(&c.Call)
	changes, backdated := tx.TakeChanges()
	if err = cmp.Or(c.CheckDue(true), err); err != nil || len(changes) == 0 {
		return err
	}
	if !c.Recorded && tx.Writes() != writes {
		c.Record(c.Args...)
	}

	// Each key's event is settled before any trigger changes more.
	var expired []keyspace.DueKey
	if backdated {
		changes = slices.DeleteFunc(changes, func(change keyspace.Change) bool {
			due := tx.DB(change.DB).Due(change.Key)
			if due != keyspace.NoDeadline {
				expired = append(expired, keyspace.DueKey{DB: change.DB, Key: change.Key, Due: due})
			}
			return due != keyspace.NoDeadline && (change.Event == "expire" || change.Event == "hexpire") // That is no write, but the expiry itself.
		})
	}
	events := c.eventsOf(c.triggers.firings[first:end], changes, make([]modules.Events, 0, 4))
	for i, event := range events {
		c.triggers.firings[first+i].spent = event != 0
		if f := c.triggers.firings[first+i]; f.job.Trigger.Events&event != 0 {
			if _, err := c.runAfter(&f, event); err != nil {
				return err
			}
		}
	}
	for _, key := range expired {
		if err := c.expire(key, c.triggers.firings[first:end]); err != nil {
			return err
		}
	}
	return nil
}

// eventsOf appends each firing's event, or 0 if its key is not among the changes.
func (s *Session) eventsOf(firings []firing, changes []keyspace.Change, events []modules.Events) []modules.Events {
	var changed map[keyChange]bool
	if len(changes) > fewKeys {
		changed = make(map[keyChange]bool, len(changes))
		for _, change := range changes {
			changed[keyChange{change.DB, string(change.Key)}] = true
		}
	}
	for _, f := range firings {
		isIt := func(change keyspace.Change) bool { return change.DB == f.db && bytes.Equal(change.Key, f.key) }
		switch {
		case changed != nil && !changed[keyChange{f.db, string(f.key)}], changed == nil && !slices.ContainsFunc(changes, isIt):
			events = append(events, 0)
		case s.tx.DB(f.db).Peek(f.key).Exists():
			events = append(events, modules.EventWrite)
		default:
			events = append(events, modules.EventDelete)
		}
	}
	return events
}

// Delete is DEL of one locked key, triggers included, for a handler with the flag OwnTriggers
// that cannot run again. If TriggersOf finds any for the key, LockEverything must have come first.
func (c *Call) Delete(key []byte) error {
	var reply resp.Writer
	if err := c.invoke(c.Engine.Table().Lookup([]byte("del")), [][]byte{[]byte("DEL"), key}, &reply); err != nil {
		return err
	}
	if c.RecordNothing(); reply.LastError != "" {
		return errors.New(reply.LastError)
	}
	return nil
}
