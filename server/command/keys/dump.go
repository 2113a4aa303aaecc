package keys

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/rdb"
	"moonbase/server/command"
)

func dumpCommands() []*command.Spec {
	return command.Group("generic", []*command.Spec{
		{Name: "dump", Arity: 2, Flags: command.ReadOnly, Keys: command.FirstKey(command.RO | command.Access), Since: "2.6.0",
			Syntax: "key", Summary: "Returns a key's value in Redis's serialized form.", Run: dumpCommand},
		{Name: "restore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.OW | command.Update), Categories: "dangerous", Since: "2.6.0",
			Syntax:  "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds|FREQ frequency]",
			Summary: "Creates a key from what DUMP has returned.", Run: restoreCommand},
	})
}

func dumpCommand(c *command.Call) error {
	if it := c.DB.Lookup(c.Args[1]); it.Exists() {
		c.WithDump(it.Type(), it.Value(), c.Reply.Bulk)
	} else {
		c.Reply.Null()
	}
	return nil
}

type restoreOptions struct {
	replace bool
	unit    command.TimeUnit
	// idle and frequency are negative if not given.
	idle, frequency int64
}

func parseRestoreOptions(args [][]byte) (o restoreOptions, err error) {
	o = restoreOptions{unit: command.InMilliseconds, idle: -1, frequency: -1}
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case command.IsWord(args[0], "replace"):
			o.replace = true
		case command.IsWord(args[0], "absttl"):
			o.unit = command.AtMilliseconds
		case command.IsWord(args[0], "idletime") && len(args) > 1 && o.frequency < 0:
			args = args[1:]
			if o.idle, err = command.ParseInt(args[0]); err == nil && o.idle < 0 {
				err = errors.New("ERR Invalid IDLETIME value, must be >= 0")
			}
		case command.IsWord(args[0], "freq") && len(args) > 1 && o.idle < 0:
			args = args[1:]
			if o.frequency, err = command.ParseInt(args[0]); err == nil && (o.frequency < 0 || o.frequency > math.MaxUint8) {
				err = errors.New("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = command.ErrSyntax
		}
	}
	return o, err
}

// parseRestoreDeadline reads a time for which 0 means never.
func parseRestoreDeadline(c *command.Call, arg []byte, unit command.TimeUnit) (int64, error) {
	switch ttl, err := command.ParseInt(arg); {
	case err != nil || ttl == 0:
		return keyspace.NoDeadline, err
	case ttl < 0:
		return 0, errors.New("ERR Invalid TTL value, must be >= 0")
	default:
		return c.Deadline(ttl, unit)
	}
}

func restoreCommand(c *command.Call) error {
	key := c.Args[1]
	options, err := parseRestoreOptions(c.Args[4:])
	if err != nil {
		return err
	}
	if !options.replace && c.DB.Peek(key).Exists() {
		return errors.New("BUSYKEY Target key name already exists.")
	}
	deadline, err := parseRestoreDeadline(c, c.Args[2], options.unit)
	if err != nil {
		return err
	}
	t, v, err := rdb.ReadDump(c.Args[3], rdb.Options{
		Warn: func(message string) { c.Host.Warn("RESTORE left something out", "what", message) },
	})
	if errors.Is(err, rdb.ErrPayload) {
		return errors.New("ERR DUMP payload version or checksum are wrong")
	} else if err != nil {
		return errors.New("ERR Bad data format")
	}

	deadline, deletes := c.DB.Backdate(key, deadline)
	if deletes {
		c.DeleteAsDel(key)
		return c.ReplyOK()
	}
	if err := c.CheckRecordValue(key, t, v); err != nil {
		return err
	}
	c.DB.Recreate(key, t, v, deadline, "restore")
	if options.idle >= 0 {
		c.DB.SetIdle(key, command.Milliseconds(1000*min(options.idle, math.MaxInt32)))
	} else if options.frequency >= 0 {
		c.DB.SetFrequency(key, int(options.frequency))
	}
	c.RecordValue(key, t, v, deadline) // Encoded again, since the payload may be of a version that few servers read.
	return c.ReplyOK()
}
