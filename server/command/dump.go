package command

import (
	"bytes"
	"errors"
	"math"
	"sync"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
	"moonbase/server/config"
)

func init() {
	register("generic",
		&Command{Name: "dump", Arity: 2, Flags: ReadOnly, Keys: firstKey(RO | Access), Since: "2.6.0",
			Syntax: "key", Summary: "Returns a key's value in Redis's serialized form.", Run: dumpCommand},
		&Command{Name: "restore", Arity: -4, Flags: Write | DenyOOM, Keys: firstKey(OW | Update), Categories: "dangerous", Since: "2.6.0",
			Syntax:  "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds|FREQ frequency]",
			Summary: "Creates a key from what DUMP has returned.", Run: restoreCommand},
	)
}

// dumper is an encoder with its buffers, and room for a payload.
type dumper struct {
	rdb.Encoder
	payload []byte
}

var dumpers = sync.Pool{New: func() any { return new(dumper) }}

// withDump lends use the payload that RESTORE takes.
func (c *Call) withDump(t value.Type, v value.Value, use func(payload []byte)) {
	c.withDumpFor(0, false, t, v, use)
}

func (c *Call) withDumpFor(target rdb.Target, emptyStreams bool, t value.Type, v value.Value, use func(payload []byte)) {
	d := dumpers.Get().(*dumper)
	d.Compress, d.Target, d.EmptyStreams = config.RDBCompression.In(c.engine.config), target, emptyStreams
	d.payload = d.AppendDump(d.payload[:0], t, v)
	use(d.payload)
	// Small dumps would keep a large buffer in use for ever.
	if cap(d.payload) > 4*len(d.payload)+64<<10 {
		d.payload = nil
	}
	dumpers.Put(d)
}

// dumpValue is withDump for a payload to keep.
func (c *Call) dumpValue(t value.Type, v value.Value) (kept []byte) {
	c.withDump(t, v, func(payload []byte) { kept = bytes.Clone(payload) })
	return kept
}

func dumpCommand(c *Call) error {
	if it := c.db.Lookup(c.args[1]); it.Exists() {
		c.withDump(it.Type(), it.Value(), c.reply.Bulk)
	} else {
		c.reply.Null()
	}
	return nil
}

type restoreOptions struct {
	replace bool
	unit    timeUnit
	// idle and frequency are negative if not given.
	idle, frequency int64
}

func parseRestoreOptions(args [][]byte) (o restoreOptions, err error) {
	o = restoreOptions{unit: inMilliseconds, idle: -1, frequency: -1}
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case is(args[0], "replace"):
			o.replace = true
		case is(args[0], "absttl"):
			o.unit = atMilliseconds
		case is(args[0], "idletime") && len(args) > 1 && o.frequency < 0:
			args = args[1:]
			if o.idle, err = parseInt(args[0]); err == nil && o.idle < 0 {
				err = errors.New("ERR Invalid IDLETIME value, must be >= 0")
			}
		case is(args[0], "freq") && len(args) > 1 && o.idle < 0:
			args = args[1:]
			if o.frequency, err = parseInt(args[0]); err == nil && (o.frequency < 0 || o.frequency > math.MaxUint8) {
				err = errors.New("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = errSyntax
		}
	}
	return o, err
}

// parseRestoreDeadline reads a time for which 0 means never.
func (c *Call) parseRestoreDeadline(arg []byte, unit timeUnit) (int64, error) {
	switch ttl, err := parseInt(arg); {
	case err != nil || ttl == 0:
		return keyspace.NoDeadline, err
	case ttl < 0:
		return 0, errors.New("ERR Invalid TTL value, must be >= 0")
	default:
		return c.deadline(ttl, unit)
	}
}

func restoreCommand(c *Call) error {
	key := c.args[1]
	options, err := parseRestoreOptions(c.args[4:])
	if err != nil {
		return err
	}
	if !options.replace && c.db.Peek(key).Exists() {
		return errors.New("BUSYKEY Target key name already exists.")
	}
	deadline, err := c.parseRestoreDeadline(c.args[2], options.unit)
	if err != nil {
		return err
	}
	t, v, err := rdb.ReadDump(c.args[3], rdb.Options{
		Warn: func(message string) { c.engine.log.Warn("RESTORE left something out", "what", message) },
	})
	if errors.Is(err, rdb.ErrPayload) {
		return errors.New("ERR DUMP payload version or checksum are wrong")
	} else if err != nil {
		return errors.New("ERR Bad data format")
	}

	if deadline != keyspace.NoDeadline && c.db.IsPast(deadline) {
		c.deleteAsDel(key)
		return c.replyOK()
	}
	c.db.Recreate(key, t, v, deadline, "restore")
	if options.idle >= 0 {
		c.db.SetIdle(key, milliseconds(1000*min(options.idle, math.MaxInt32)))
	} else if options.frequency >= 0 {
		c.db.SetFrequency(key, int(options.frequency))
	}
	c.recordValue(key, t, v, deadline) // Encoded again, since the payload may be of a version that few servers read.
	return c.replyOK()
}

// recordValue journals that key now holds v. It also serves a command whose
// result another server might compute differently, or not at all.
func (c *Call) recordValue(key []byte, t value.Type, v value.Value, deadline int64) {
	restore := func(target rdb.Target, emptyStreams bool) {
		c.withDumpFor(target, emptyStreams, t, v, func(payload []byte) {
			if rdb.PayloadVersion(payload) == rdb.Version(target) { // Otherwise it adds nothing, or is beyond the target.
				c.record([]byte("RESTORE"), key, decimal(deadline), payload, []byte("REPLACE"), []byte("ABSTTL"))
			}
		})
	}
	switch {
	case !c.db.Journaling():
	case t == value.Hash && new(hash.Hash(v)).NextExpiry() != 0:
		c.recordExpiringHash(key, new(hash.Hash(v)), deadline)
	case t == value.Stream:
		s := new(stream.Stream(v))
		byEntry := rdb.HasEdgeSize(s)
		for _, target := range []rdb.Target{rdb.Redis62, rdb.Redis70, rdb.Redis88} { // A replica keeps the last that it reads.
			restore(target, byEntry)
		}
		if byEntry {
			c.recordStreamEntries(key, s)
		}
	default:
		restore(rdb.Redis62, false)
	}
}

// recordExpiringHash uses commands, since Redis and Valkey do not read each other's
// payloads of fields with a deadline.
func (c *Call) recordExpiringHash(key []byte, h *hash.Hash, deadline int64) {
	c.record([]byte("DEL"), key)
	for f := range h.Fields {
		c.record([]byte("HSET"), key, f.Name, f.Value)
		c.recordFieldDeadline(key, f.Deadline, f.Name)
	}
	if deadline != keyspace.NoDeadline {
		c.record([]byte("PEXPIREAT"), key, decimal(deadline))
	}
}
