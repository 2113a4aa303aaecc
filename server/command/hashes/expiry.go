package hashes

import (
	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func expiryCommands() []*command.Spec {
	const fields = "FIELDS numfields field [field ...]"
	const condition, when = " [NX|XX|GT|LT] " + fields, "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"
	update, read := command.FirstKey(command.RW|command.Update), command.FirstKey(command.RO|command.Access)
	return command.Group("hash", []*command.Spec{
		{Name: "hexpire", Arity: -6, Flags: command.Write | command.Fast, Keys: update, Since: "7.4.0", Syntax: "key seconds" + condition,
			Summary: "Makes fields expire after some seconds.", Run: hexpireCommand(command.InSeconds)},
		{Name: "hpexpire", Arity: -6, Flags: command.Write | command.Fast, Keys: update, Since: "7.4.0", Syntax: "key milliseconds" + condition,
			Summary: "Makes fields expire after some milliseconds.", Run: hexpireCommand(command.InMilliseconds)},
		{Name: "hexpireat", Arity: -6, Flags: command.Write | command.Fast, Keys: update, Since: "7.4.0", Syntax: "key unix-time-seconds" + condition,
			Summary: "Makes fields expire at a Unix time in seconds.", Run: hexpireCommand(command.AtSeconds)},
		{Name: "hpexpireat", Arity: -6, Flags: command.Write | command.Fast, Keys: update, Since: "7.4.0", Syntax: "key unix-time-milliseconds" + condition,
			Summary: "Makes fields expire at a Unix time in milliseconds.", Run: hexpireCommand(command.AtMilliseconds)},
		{Name: "httl", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns the seconds that fields have left.", Run: httlCommand(command.InSeconds)},
		{Name: "hpttl", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns the milliseconds that fields have left.", Run: httlCommand(command.InMilliseconds)},
		{Name: "hexpiretime", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns when fields expire, in Unix seconds.", Run: httlCommand(command.AtSeconds)},
		{Name: "hpexpiretime", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: read, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Returns when fields expire, in Unix milliseconds.", Run: httlCommand(command.AtMilliseconds)},
		{Name: "hpersist", Arity: -5, Flags: command.Write | command.Fast, Keys: update, Since: "7.4.0", Syntax: "key " + fields,
			Summary: "Stops fields from expiring.", Run: hpersistCommand},
		{Name: "hgetdel", Arity: -5, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Delete), Since: "8.0.0", Syntax: "key " + fields,
			Summary: "Returns the values of fields, and removes them.", Run: hgetdelCommand},
		{Name: "hgetex", Arity: -5, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "8.0.0",
			Syntax:  "key [" + when + "|PERSIST] " + fields,
			Summary: "Returns the values of fields, and changes when they expire.", Run: hgetexCommand},
		{Name: "hsetex", Arity: -6, Flags: command.Write | command.DenyOOM | command.Fast, Keys: update, Since: "8.0.0",
			Syntax:  "key [FNX|FXX] [" + when + "|KEEPTTL] FIELDS numfields field value [field value ...]",
			Summary: "Sets fields and when they expire, if none or all of them exist when that is asked.", Run: hsetexCommand},
	})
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
	// lapsed says that the deadline has passed, and past that the fields are deleted here and not by their trigger.
	past, lapsed bool
	changed      [][]byte
}

func retimeFields(c *command.Call, deadline int64) fieldRetiming {
	stored, deletes := c.DB.Backdate(c.Args[1], deadline)
	return fieldRetiming{deadline: stored, past: deletes, lapsed: stored != keyspace.NoDeadline && deadline <= c.Tx.Now() && !c.Tx.Replaying()}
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

func (r *fieldRetiming) apply(c *command.Call, h *hash.Hash, field []byte) {
	if (r.past && h.Delete(field) || !r.past && h.SetDeadline(field, r.deadline)) && c.DB.Journaling() {
		r.changed = append(r.changed, field)
	}
}

func (r *fieldRetiming) record(c *command.Call) {
	key, n := c.Args[1], int64(len(r.changed))
	switch {
	case n == 0:
	case r.past:
		c.RecordWith(r.changed, []byte("HDEL"), key)
	case r.deadline == keyspace.NoDeadline:
		c.RecordWith(r.changed, []byte("HPERSIST"), key, []byte("FIELDS"), command.Decimal(n))
	default:
		c.RecordFieldDeadline(key, r.deadline, r.changed...)
	}
}

// replyRetiming writes an array, with an element for each field. The function
// writes that element and reports whether to retime the field.
func replyRetiming(c *command.Call, r fieldRetiming, fields [][]byte, reply func(h *hash.Hash, field []byte) bool) error {
	return c.DB.EditHash(c.Args[1], r.event(), func(h *hash.Hash) error {
		c.Reply.Array(len(fields))
		for _, field := range fields {
			if reply(h, field) {
				r.apply(c, h, field)
			}
		}
		r.record(c)
		return nil
	})
}

func hexpireCommand(unit command.TimeUnit) func(*command.Call) error {
	return func(c *command.Call) error {
		request, err := parseHexpire(c, unit)
		if err != nil {
			return typeErrorOr(c, err)
		}
		r := retimeFields(c, request.deadline)
		return replyRetiming(c, r, request.fields, func(h *hash.Hash, field []byte) bool {
			outcome := fieldUpdated
			switch _, found := h.Get(field); {
			case !found:
				outcome = fieldMissing
			case !request.when.Allow(h.Deadline(field), request.deadline):
				outcome = fieldSkipped
			case r.lapsed:
				outcome = fieldDeleted
			}
			c.Reply.Int(int64(outcome))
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

func httlCommand(unit command.TimeUnit) func(*command.Call) error {
	return func(c *command.Call) error {
		h, err := c.DB.Hash(c.Args[1])
		if err != nil {
			return err
		}
		fields, err := parseOnlyFields(c.Args[2:])
		if err != nil {
			return err
		}
		var origin int64
		if !unit.Absolute {
			origin = c.Tx.Now()
		}
		c.Reply.Array(len(fields))
		for _, field := range fields {
			n := fieldDeadline(&h, field)
			if n > 0 { // Unlike a key's, a field's time is rounded up.
				n = (n - origin + unit.Milliseconds - 1) / unit.Milliseconds
			}
			c.Reply.Int(n)
		}
		return nil
	}
}

func hpersistCommand(c *command.Call) error {
	fields, err := parseOnlyFields(c.Args[2:])
	if err != nil {
		return typeErrorOr(c, err)
	}
	return replyRetiming(c, retimeFields(c, keyspace.NoDeadline), fields, func(h *hash.Hash, field []byte) bool {
		outcome := min(fieldDeadline(h, field), fieldUpdated)
		c.Reply.Int(outcome)
		return outcome == fieldUpdated
	})
}

func hgetdelCommand(c *command.Call) error {
	fields, err := parseOnlyFields(c.Args[2:])
	if err != nil {
		return typeErrorOr(c, err)
	}
	return replyValuesAndRetime(c, fieldRetiming{past: true}, fields, true)
}

func hgetexCommand(c *command.Call) error {
	request, err := parseFieldOptions(c, false)
	if err != nil {
		return typeErrorOr(c, err)
	}
	return replyValuesAndRetime(c, retimeFields(c, request.deadline), request.fields, request.timed)
}

func replyValuesAndRetime(c *command.Call, r fieldRetiming, fields [][]byte, retime bool) error {
	return replyRetiming(c, r, fields, func(h *hash.Hash, field []byte) bool {
		_ = c.ReplyBulkOrNull(h.Get(field))
		return retime
	})
}

func hsetexCommand(c *command.Call) error {
	request, err := parseFieldOptions(c, true)
	if err != nil {
		return err
	}
	key, pairs, r := c.Args[1], request.fields, retimeFields(c, request.deadline)
	allowed := true
	err = c.DB.EditHash(key, "hset", func(h *hash.Hash) error {
		for i := 0; (request.when.NX || request.when.XX) && allowed && i < len(pairs); i += 2 {
			_, found := h.Get(pairs[i])
			allowed = found == request.when.XX
		}
		if allowed && request.timed && r.deadline == keyspace.NoDeadline && h.NextExpiry() != 0 { // KEEPTTL journals each field's own.
			if err := c.CheckRepeatedNames(len(pairs)/2, len(key)); err != nil {
				return err
			}
		}
		for i := 0; allowed && i < len(pairs); i += 2 {
			if request.timed {
				h.SetKeepingDeadline(pairs[i], pairs[i+1])
			} else {
				h.Set(pairs[i], pairs[i+1])
			}
		}
		if allowed && !r.past {
			recordFieldValues(c, h, pairs, r.deadline)
		}
		return nil
	})
	if err == nil && allowed && r.deadline != keyspace.NoDeadline {
		err = c.DB.EditHash(key, r.event(), func(h *hash.Hash) error {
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
	return c.ReplyFlag(allowed)
}

// recordFieldValues journals pairs that were just set, and that get a deadline
// or keep the ones that they have. It avoids HSETEX, which Redis 7.4 lacks.
func recordFieldValues(c *command.Call, h *hash.Hash, pairs [][]byte, deadline int64) {
	if !c.DB.Journaling() {
		return
	}
	key := c.Args[1]
	c.RecordWith(pairs, []byte("HSET"), key)
	fields := make([][]byte, 0, 8)
	for i := 0; i < len(pairs); i += 2 {
		if deadline != keyspace.NoDeadline {
			fields = append(fields, pairs[i])
		} else {
			c.RecordFieldDeadline(key, h.Deadline(pairs[i]), pairs[i])
		}
	}
	c.RecordFieldDeadline(key, deadline, fields...)
}

// typeErrorOr gives a key of the wrong type precedence over a fault in the
// arguments, as Redis does for most of these commands.
func typeErrorOr(c *command.Call, err error) error {
	if _, wrongType := c.PeekValue(c.Args[1], value.Hash); wrongType != nil {
		return wrongType
	}
	return err
}
