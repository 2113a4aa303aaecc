package strings

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/server/command"
)

func setCommands() []*command.Spec {
	return command.Group("string", []*command.Spec{
		{Name: "set", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: varyingKey(command.RW|command.Access|command.Update, setKeyFlags), Since: "1.0.0",
			Syntax:  "key value [NX|XX|" + comparisonSyntax + "] [GET] [" + command.ExpirySyntax + "|KEEPTTL]",
			Summary: "Stores a string, whatever the key held, or only on a condition.", Run: setCommand},
		{Name: "setnx", Arity: 3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.OW | command.Insert), Since: "1.0.0",
			Syntax: "key value", Summary: "Stores a string unless the key exists.", Run: msetnxCommand},
		{Name: "setex", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.OW | command.Update), Since: "2.0.0",
			Syntax: "key seconds value", Summary: "Stores a string that expires in some seconds.", Run: setexCommand(command.InSeconds)},
		{Name: "psetex", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.OW | command.Update), Since: "2.6.0",
			Syntax: "key milliseconds value", Summary: "Stores a string that expires in some milliseconds.", Run: setexCommand(command.InMilliseconds)},
		{Name: "getset", Arity: 3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.RW | command.Access | command.Update), Since: "1.0.0",
			Syntax: "key value", Summary: "Stores a string and returns the one before.", Run: getsetCommand},
		{Name: "mset", Arity: -3, Flags: command.Write | command.DenyOOM, Since: "1.0.1",
			Keys:   command.Keys(command.KeySpec{Flags: command.OW | command.Update, First: 1, Last: -1, Step: 2}),
			Syntax: "key value [key value ...]", Summary: "Stores several strings.", Run: msetCommand},
		{Name: "msetnx", Arity: -3, Flags: command.Write | command.DenyOOM, Since: "1.0.1",
			Keys:   command.Keys(command.KeySpec{Flags: command.OW | command.Insert, First: 1, Last: -1, Step: 2}),
			Syntax: "key value [key value ...]", Summary: "Stores several strings unless one of the keys exists.", Run: msetnxCommand},
		{Name: "msetex", Arity: -4, Flags: command.Write | command.DenyOOM, Since: "8.4.0",
			Keys:    command.Keys(command.KeySpec{Flags: command.OW | command.Update, First: 1, Counted: true, Step: 2}),
			Syntax:  "numkeys key value [key value ...] [NX|XX] [" + command.ExpirySyntax + "|KEEPTTL]",
			Summary: "Stores several strings that expire together, or none of them.", Run: msetexCommand},
	})
}

// storeOptions are the options that SET and MSETEX share.
type storeOptions struct {
	nx, xx bool
	expiry command.ExpiryChoice
}

// take reads the option at the head of rest, and returns its number of words:
// zero if it is unknown or conflicts with an earlier one.
func (o *storeOptions) take(rest [][]byte) int {
	switch {
	case command.IsWord(rest[0], "nx") && !o.xx:
		o.nx = true
	case command.IsWord(rest[0], "xx") && !o.nx:
		o.xx = true
	default:
		return o.expiry.Take(rest, "keepttl")
	}
	return 1
}

// allows reports whether NX or XX lets key be written.
func (o *storeOptions) allows(db keyspace.DB, key []byte) bool {
	if !o.nx && !o.xx {
		return true
	}
	it := db.Peek(key)
	if o.nx {
		db.Touch(it)
	}
	return it.Exists() == o.xx
}

// storeString writes a string, announces it as event and journals it as a plain
// SET. Any event but "set" is that of a counter, which overwrites nothing. A
// deadline that has passed deletes the key.
func storeString(c *command.Call, key, b []byte, deadline int64, event string) {
	deadline, deletes := c.DB.Backdate(key, deadline)
	if deletes {
		c.DeleteAsDel(key)
		return
	}
	if event == "set" {
		c.DB.PutString(key, b, deadline, event)
	} else {
		c.DB.Update(key, value.String, str.Of(b), deadline, event)
	}
	switch deadline {
	case keyspace.NoDeadline:
		c.Record([]byte("SET"), key, b)
	case keyspace.KeepDeadline:
		c.Record([]byte("SET"), key, b, []byte("KEEPTTL"))
	default:
		c.DB.Notify(key, value.String, "expire")
		if c.DB.Journaling() {
			c.Record([]byte("SET"), key, b, []byte("PXAT"), command.Decimal(deadline))
		}
	}
}

// setKeyFlags asks for no right to read unless SET returns the old value.
func setKeyFlags(args [][]byte) command.KeyFlags {
	flags := command.OW | command.Update
	for _, word := range args[min(3, len(args)):] {
		if command.IsWord(word, "get") {
			return command.RW | command.Access | command.Update
		}
		if new(comparison).take(word, nil) {
			flags = command.RW | command.Update
		}
	}
	return flags
}

func setCommand(c *command.Call) error {
	var (
		options storeOptions
		test    comparison
		get     bool
	)
	for rest := c.Args[3:]; len(rest) > 0; {
		taken := options.take(rest)
		switch {
		case taken > 0:
		case command.IsWord(rest[0], "get"):
			get, taken = true, 1
		case len(rest) > 1 && !options.nx && !options.xx && test.take(rest[0], rest[1]):
			taken = 2
		default:
			return command.ErrSyntax
		}
		rest = rest[taken:]
	}
	deadline, err := options.expiry.Deadline(c, keyspace.NoDeadline, keyspace.KeepDeadline)
	if err != nil {
		return err
	}

	key := c.Args[1]
	allowed := options.allows(c.DB, key)
	if test.given && allowed {
		old, it, err := peekString(c, key)
		if err == nil {
			if allowed, err = test.holds(old, it.Exists()); !allowed {
				c.DB.Touch(it)
			}
		}
		if err != nil {
			return err
		}
	}
	switch {
	case get:
		err = getCommand(c)
	case allowed:
		err = c.ReplyOK()
	default:
		c.Reply.Null()
	}
	if allowed && err == nil {
		storeString(c, key, c.Args[2], deadline, "set")
	}
	return err
}

func setexCommand(unit command.TimeUnit) func(*command.Call) error {
	return func(c *command.Call) error {
		deadline, err := c.ParsePositiveDeadline(c.Args[2], unit)
		if err != nil {
			return err
		}
		storeString(c, c.Args[1], c.Args[3], deadline, "set")
		return c.ReplyOK()
	}
}

func getsetCommand(c *command.Call) error {
	if err := getCommand(c); err != nil {
		return err
	}
	storeString(c, c.Args[1], c.Args[2], keyspace.NoDeadline, "set")
	return nil
}

// allowsPairs reports whether NX or XX lets every key of pairs be written.
func (o *storeOptions) allowsPairs(db keyspace.DB, pairs [][]byte) bool {
	for i := 0; i < len(pairs); i += 2 {
		if !o.allows(db, pairs[i]) {
			return false
		}
	}
	return true
}

func putPairs(db keyspace.DB, pairs [][]byte) {
	for i := 0; i < len(pairs); i += 2 {
		db.PrefetchLocked(pairs, i, 2)
		db.PutString(pairs[i], pairs[i+1], keyspace.NoDeadline, "set")
	}
}

func msetCommand(c *command.Call) error {
	if len(c.Args)%2 == 0 {
		return command.ErrArity(c.Spec)
	}
	putPairs(c.DB, c.Args[1:])
	return c.ReplyOK()
}

func msetnxCommand(c *command.Call) error {
	if len(c.Args)%2 == 0 {
		return command.ErrArity(c.Spec)
	}
	options := storeOptions{nx: true}
	allowed := options.allowsPairs(c.DB, c.Args[1:])
	if allowed {
		putPairs(c.DB, c.Args[1:])
	}
	return c.ReplyFlag(allowed)
}

var errMsetexCount = errors.New("ERR invalid numkeys value")

func msetexCommand(c *command.Call) error {
	count, err := command.ParseIntIn(c.Args[1], 1, math.MaxInt32, errMsetexCount)
	if err != nil {
		return err
	}
	if 2*count > int64(len(c.Args)-2) {
		return errors.New("ERR wrong number of key-value pairs")
	}
	pairs, rest := c.Args[2:2+2*count], c.Args[2+2*count:]
	var options storeOptions
	for len(rest) > 0 {
		taken := options.take(rest)
		if taken == 0 {
			return command.ErrSyntax
		}
		rest = rest[taken:]
	}
	deadline, err := options.expiry.Deadline(c, keyspace.NoDeadline, keyspace.KeepDeadline)
	if err != nil {
		return err
	}

	allowed := options.allowsPairs(c.DB, pairs)
	for i := 0; allowed && i < len(pairs); i += 2 {
		storeString(c, pairs[i], pairs[i+1], deadline, "set")
	}
	return c.ReplyFlag(allowed)
}
