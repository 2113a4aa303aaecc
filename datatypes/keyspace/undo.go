package keyspace

import "unsafe"

// undoLog records how to take back each write, oldest first.
//
// A packed value is saved whole, once for each savepoint. A Large records the
// inverse of each operation, so its size never matters.
type undoLog struct {
	enabled bool
	first   Savepoint // The one that enabled it.
	steps   []undoStep
	images  []byte // The old bytes of inline entries, in the order of their steps.
	// unflagged is the number of steps whose entries have had flagSaved cleared.
	unflagged int
	size      int

	// captures counts the calls of BeginCapture that have not ended.
	captures int
	captured []Effect
}

// undoStep is one of three things: an inverse to call; a replacement of old by current
// to reverse; or, if the two are the same, a change in place.
type undoStep struct {
	inverse      func()
	place        place
	old, current *entry
	// earlier undoes a change in place. It is a box's deadline, or the size of an inline entry's image.
	earlier int64
}

// Savepoint is a moment that a transaction can return to.
type Savepoint struct {
	steps, size, pending, retired, writes, expired int
	effectBytes, commands, lastDB, captured        int
}

// Record implements value.UndoLog.
func (u *undoLog) Record(size int, inverse func()) { u.add(size, undoStep{inverse: inverse}) }

func (u *undoLog) add(size int, step undoStep) {
	u.steps = append(u.steps, step)
	u.size += size + int(unsafe.Sizeof(step))
	if step.current != nil {
		step.current.meta |= flagSaved
	}
}

// unflag makes the next write to any entry save it again.
func (u *undoLog) unflag() {
	for i := u.unflagged; i < len(u.steps); i++ {
		if e := u.steps[i].current; e != nil {
			e.meta &^= flagSaved
		}
	}
	u.unflagged = len(u.steps)
}

// Savepoint turns undo on, and marks the present for RollbackTo. A transaction
// that may have to Restart calls it before its first write.
func (tx *Tx) Savepoint() Savepoint {
	u := &tx.undo
	u.unflag()
	sp := Savepoint{len(u.steps), u.size, len(tx.pending), len(tx.retired), tx.writes, tx.expired, len(tx.effects.Data), tx.effects.Commands, tx.effects.LastDB, len(u.captured)}
	if !u.enabled {
		u.enabled, u.first = true, sp
	}
	return sp
}

// Rollback takes back all that can be: whatever has happened since undo was turned on.
func (tx *Tx) Rollback() {
	if tx.undo.enabled {
		tx.RollbackTo(tx.undo.first)
	}
}

// UndoEnabled reports whether writes can be taken back.
func (tx *Tx) UndoEnabled() bool { return tx.undo.enabled }

// UndoSize estimates the bytes that undo keeps alive.
func (tx *Tx) UndoSize() int { return tx.undo.size }

// DisableUndo forgets how to undo the writes so far, and voids all savepoints.
func (tx *Tx) DisableUndo() {
	if u := &tx.undo; u.enabled {
		u.unflag()
		u.steps, u.images = emptied(u.steps, keptRecords), emptiedBytes(u.images)
		u.enabled, u.unflagged, u.size = false, 0, 0
		u.captures, u.captured = 0, emptied(u.captured, keptRecords)
	}
}

// RollbackTo takes back every write, effect and pending event since sp.
func (tx *Tx) RollbackTo(sp Savepoint) {
	u := &tx.undo
	u.unflag()
	for i := len(u.steps) - 1; i >= sp.steps; i-- {
		switch step := &u.steps[i]; {
		case step.inverse != nil:
			step.inverse()
		case step.old != step.current:
			tx.replace(step.place, step.current, step.old)
		case step.current.has(flagBox): // This step came before the Large's own, so it runs after them.
			tx.overwrite(step.place, step.current, step.current.value(), step.earlier)
		default:
			start := len(u.images) - int(step.earlier)
			tx.restoreImage(step.place, step.current, u.images[start:])
			u.images = u.images[:start]
		}
	}
	clear(u.steps[sp.steps:])
	u.steps, u.unflagged, u.size = u.steps[:sp.steps], sp.steps, sp.size

	clear(u.captured[sp.captured:])
	u.captured = u.captured[:sp.captured]

	clear(tx.pending[sp.pending:])
	tx.pending = tx.pending[:sp.pending]
	clear(tx.retired[sp.retired:])
	tx.retired = tx.retired[:sp.retired]
	tx.writes, tx.expired = sp.writes, sp.expired
	tx.effects.Data, tx.effects.Commands, tx.effects.LastDB = tx.effects.Data[:sp.effectBytes], sp.commands, sp.lastDB
}

// save prepares to undo a change of e in place.
func (tx *Tx) save(at place, e *entry) {
	u := &tx.undo
	if !u.enabled || e.has(flagSaved) {
		return
	}
	if e.has(flagBox) {
		u.add(0, undoStep{place: at, old: e, current: e, earlier: e.deadline()})
		return
	}
	image := e.image()
	u.images = append(u.images, image...)
	u.add(len(image), undoStep{place: at, old: e, current: e, earlier: int64(len(image))})
}

func (tx *Tx) restoreImage(at place, e *entry, image []byte) {
	tx.count(at, e, -1)
	position := indexPosition(e)
	e.restore(image)
	if e.has(flagTimer) {
		e.timer().position = uint32(position + 1)
	}
	tx.count(at, e, +1)
	tx.schedule(at, e)
}
