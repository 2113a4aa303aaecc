package command

import (
	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
)

func init() {
	const fields = "FIELDS numfields field [field ...]"
	const condition, when = " [NX|XX|GT|LT] " + fields, "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"
	update, read := firstKey(RW|Update), firstKey(RO|Access)
	register("hash",
		&Command{Name: "hexpire", Arity: -6, Flags: Write | Fast, Keys: update, Since: "7.4.0", Syntax: "key seconds" + condition,
			Summary: "Makes fields expire after some seconds.", Run: hexpireCommand(inSeconds)},
		&Command{Name: "hpexpire", Arity: -6, Flags: Write | Fast, Keys: update, Since: "7.4.0", Syntax: "key milliseconds" + condition,
			Summary: "Makes fields expire after some milliseconds.", Run: hexpireCommand(inMilliseconds)},
		&Command{Name: "hexpireat", Arity: -6, Flags: Write | Fast, Keys: update, Since: "7.4.0", Syntax: "key unix-time-seconds" + condition,
			Summary: "Makes fields expire at a Unix time in seconds.", Run: hexpireCommand(atSeconds)},
		&Command{Name: "hpexpireat", Arity: -6, Flags: Write | Fast, Keys: update, Since: "7.4.0", Syntax: "key unix-time-milliseconds" + condition,
			Summary: "Makes fields expire at a Unix time in milliseconds.", Run: hexpireCommand(atMilliseconds)},
		&Command{Name: "httl", Arity: -5, Flags: ReadOnly | Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns the seconds that fields have left.", Run: httlCommand(inSeconds)},
		&Command{Name: "hpttl", Arity: -5, Flags: ReadOnly | Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns the milliseconds that fields have left.", Run: httlCommand(inMilliseconds)},
		&Command{Name: "hexpiretime", Arity: -5, Flags: ReadOnly | Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns when fields expire, in Unix seconds.", Run: httlCommand(atSeconds)},
		&Command{Name: "hpexpiretime", Arity: -5, Flags: ReadOnly | Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns when fields expire, in Unix milliseconds.", Run: httlCommand(atMilliseconds)},
		&Command{Name: "hpersist", Arity: -5, Flags: Write | Fast, Keys: update, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Stops fields from expiring.", Run: hpersistCommand},
		&Command{Name: "hgetdel", Arity: -5, Flags: Write | Fast, Keys: firstKey(RW | Access | Delete), Since: "8.0.0", Syntax: "key " + fields,
			Summary: "Returns the values of fields, and removes them.", Run: hgetdelCommand},
		&Command{Name: "hgetex", Arity: -5, Flags: Write | Fast, Keys: firstKey(RW | Access | Update), Since: "8.0.0",
			Syntax:  "key [" + when + "|PERSIST] " + fields,
			Summary: "Returns the values of fields, and changes when they expire.", Run: hgetexCommand},
		&Command{Name: "hsetex", Arity: -6, Flags: Write | DenyOOM | Fast, Keys: update, Since: "8.0.0",
			Syntax:  "key [FNX|FXX] [" + when + "|KEEPTTL] FIELDS numfields field value [field value ...]",
			Summary: "Sets fields and when they expire, if none or all of them exist when that is asked.", Run: hsetexCommand},
	)
	registerInfo("Stats", func(e *Engine, r *report) { r.field("expired_subkeys", e.keyspace.Stats().ExpiredFields) })
}

// What the commands here reply for each field.
const (
	fieldMissing    = -2
	fieldPersistent = -1
	fieldSkipped    = 0
	fieldUpdated    = 1
	fieldDeleted    = 2
)

// fieldRetiming gives fields one deadline, or none. A deadline that has passed
// deletes them. It gathers those that changed, so that the journal has no
// condition and no relative time.
type fieldRetiming struct {
	deadline int64
	past     bool
	changed  [][]byte
}

func (c *Call) retimeFields(deadline int64) fieldRetiming {
	return fieldRetiming{deadline: deadline, past: deadline != keyspace.NoDeadline && c.db.IsPast(deadline)}
}

func (r *fieldRetiming) event() string {
	switch {
	case r.past:
		return "hdel"
	case r.deadline == keyspace.NoDeadline:
		return "hpersist"
	}
	return "hexpire"
}

func (r *fieldRetiming) apply(c *Call, h *hash.Hash, field []byte) {
	if (r.past && h.Delete(field) || !r.past && h.SetDeadline(field, r.deadline)) && c.db.Journaling() {
		r.changed = append(r.changed, field)
	}
}

func (r *fieldRetiming) record(c *Call) {
	key, n := c.args[1], int64(len(r.changed))
	switch {
	case n == 0:
	case r.past:
		c.recordWith(r.changed, []byte("HDEL"), key)
	case r.deadline == keyspace.NoDeadline:
		c.recordWith(r.changed, []byte("HPERSIST"), key, []byte("FIELDS"), decimal(n))
	default:
		c.recordFieldDeadline(key, r.deadline, r.changed...)
	}
}

// replyRetiming writes an array, with an element for each field. The function
// writes that element and reports whether to retime the field.
func (c *Call) replyRetiming(r fieldRetiming, fields [][]byte, reply func(h *hash.Hash, field []byte) bool) error {
	return c.db.EditHash(c.args[1], r.event(), func(h *hash.Hash) error {
		c.reply.Array(len(fields))
		for _, field := range fields {
			if reply(h, field) {
				r.apply(c, h, field)
			}
		}
		r.record(c)
		return nil
	})
}

func hexpireCommand(unit timeUnit) func(*Call) error {
	return func(c *Call) error {
		request, err := c.parseHexpire(unit)
		if err != nil {
			return c.hashTypeErrorOr(err)
		}
		r := c.retimeFields(request.deadline)
		return c.replyRetiming(r, request.fields, func(h *hash.Hash, field []byte) bool {
			outcome := fieldUpdated
			switch _, found := h.Get(field); {
			case !found:
				outcome = fieldMissing
			case !request.when.allow(h.Deadline(field), request.deadline):
				outcome = fieldSkipped
			case r.past:
				outcome = fieldDeleted
			}
			c.reply.Int(int64(outcome))
			return outcome >= fieldUpdated
		})
	}
}

// fieldDeadline returns a field's deadline, fieldPersistent or fieldMissing.
func fieldDeadline(h *hash.Hash, field []byte) int64 {
	if deadline := h.Deadline(field); deadline != keyspace.NoDeadline {
		return deadline
	}
	if _, found := h.Get(field); found {
		return fieldPersistent
	}
	return fieldMissing
}

func httlCommand(unit timeUnit) func(*Call) error {
	return func(c *Call) error {
		h, err := c.db.Hash(c.args[1])
		if err != nil {
			return err
		}
		fields, err := parseOnlyFields(c.args[2:])
		if err != nil {
			return err
		}
		var origin int64
		if !unit.absolute {
			origin = c.tx.Now()
		}
		c.reply.Array(len(fields))
		for _, field := range fields {
			n := fieldDeadline(&h, field)
			if n > 0 { // Unlike a key's, a field's time is rounded up.
				n = (n - origin + unit.milliseconds - 1) / unit.milliseconds
			}
			c.reply.Int(n)
		}
		return nil
	}
}

func hpersistCommand(c *Call) error {
	fields, err := parseOnlyFields(c.args[2:])
	if err != nil {
		return c.hashTypeErrorOr(err)
	}
	return c.replyRetiming(c.retimeFields(keyspace.NoDeadline), fields, func(h *hash.Hash, field []byte) bool {
		outcome := min(fieldDeadline(h, field), fieldUpdated)
		c.reply.Int(outcome)
		return outcome == fieldUpdated
	})
}

func hgetdelCommand(c *Call) error {
	fields, err := parseOnlyFields(c.args[2:])
	if err != nil {
		return c.hashTypeErrorOr(err)
	}
	return c.replyValuesAndRetime(fieldRetiming{past: true}, fields, true)
}

func hgetexCommand(c *Call) error {
	request, err := c.parseFieldOptions(false)
	if err != nil {
		return c.hashTypeErrorOr(err)
	}
	return c.replyValuesAndRetime(c.retimeFields(request.deadline), request.fields, request.timed)
}

func (c *Call) replyValuesAndRetime(r fieldRetiming, fields [][]byte, retime bool) error {
	return c.replyRetiming(r, fields, func(h *hash.Hash, field []byte) bool {
		_ = c.replyBulkOrNull(h.Get(field))
		return retime
	})
}

func hsetexCommand(c *Call) error {
	request, err := c.parseFieldOptions(true)
	if err != nil {
		return err
	}
	key, pairs, r := c.args[1], request.fields, c.retimeFields(request.deadline)
	allowed := true
	err = c.db.EditHash(key, "hset", func(h *hash.Hash) error {
		for i := 0; (request.when.nx || request.when.xx) && allowed && i < len(pairs); i += 2 {
			_, found := h.Get(pairs[i])
			allowed = found == request.when.xx
		}
		for i := 0; allowed && i < len(pairs); i += 2 {
			if request.timed {
				h.SetKeepingDeadline(pairs[i], pairs[i+1])
			} else {
				h.Set(pairs[i], pairs[i+1])
			}
		}
		if allowed && !r.past {
			c.recordFieldValues(h, pairs, r.deadline)
		}
		return nil
	})
	if err == nil && allowed && r.deadline != keyspace.NoDeadline {
		err = c.db.EditHash(key, r.event(), func(h *hash.Hash) error {
			for i := 0; i < len(pairs); i += 2 {
				r.apply(c, h, pairs[i])
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	if r.past {
		r.record(c)
	}
	return c.replyFlag(allowed)
}

// recordFieldValues journals pairs that were just set, and that get a deadline
// or keep the ones that they have. It avoids HSETEX, which Redis 7.4 lacks.
func (c *Call) recordFieldValues(h *hash.Hash, pairs [][]byte, deadline int64) {
	if !c.db.Journaling() {
		return
	}
	key := c.args[1]
	c.recordWith(pairs, []byte("HSET"), key)
	fields := make([][]byte, 0, 8)
	for i := 0; i < len(pairs); i += 2 {
		if deadline != keyspace.NoDeadline {
			fields = append(fields, pairs[i])
		} else {
			c.recordFieldDeadline(key, h.Deadline(pairs[i]), pairs[i])
		}
	}
	c.recordFieldDeadline(key, deadline, fields...)
}

// recordFieldDeadline journals nothing for NoDeadline.
func (c *Call) recordFieldDeadline(key []byte, deadline int64, fields ...[]byte) {
	if deadline != keyspace.NoDeadline {
		c.recordWith(fields, []byte("HPEXPIREAT"), key, decimal(deadline), []byte("FIELDS"), decimal(int64(len(fields))))
	}
}

// hashTypeErrorOr gives a key of the wrong type precedence over a fault in the
// arguments, as Redis does for most of these commands.
func (c *Call) hashTypeErrorOr(err error) error {
	if _, wrongType := c.peekValue(c.args[1], value.Hash); wrongType != nil {
		return wrongType
	}
	return err
}
