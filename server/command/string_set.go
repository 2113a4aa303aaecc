package command

import (
	"errors"
	"math"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

func init() {
	register("string",
		&Command{Name: "set", Arity: -3, Flags: Write | DenyOOM, Keys: varyingKey(RW|Access|Update, setKeyFlags), Since: "1.0.0",
			Syntax:  "key value [NX|XX|" + comparisonSyntax + "] [GET] [" + expirySyntax + "|KEEPTTL]",
			Summary: "Stores a string, whatever the key held, or only on a condition.", Run: setCommand},
		&Command{Name: "setnx", Arity: 3, Flags: Write | DenyOOM | Fast, Keys: firstKey(OW | Insert), Since: "1.0.0",
			Syntax: "key value", Summary: "Stores a string unless the key exists.", Run: msetnxCommand},
		&Command{Name: "setex", Arity: 4, Flags: Write | DenyOOM, Keys: firstKey(OW | Update), Since: "2.0.0",
			Syntax: "key seconds value", Summary: "Stores a string that expires in some seconds.", Run: setexCommand(inSeconds)},
		&Command{Name: "psetex", Arity: 4, Flags: Write | DenyOOM, Keys: firstKey(OW | Update), Since: "2.6.0",
			Syntax: "key milliseconds value", Summary: "Stores a string that expires in some milliseconds.", Run: setexCommand(inMilliseconds)},
		&Command{Name: "getset", Arity: 3, Flags: Write | DenyOOM | Fast, Keys: firstKey(RW | Access | Update), Since: "1.0.0",
			Syntax: "key value", Summary: "Stores a string and returns the one before.", Run: getsetCommand},
		&Command{Name: "mset", Arity: -3, Flags: Write | DenyOOM, Since: "1.0.1",
			Keys:   keys(KeySpec{Flags: OW | Update, First: 1, Last: -1, Step: 2}),
			Syntax: "key value [key value ...]", Summary: "Stores several strings.", Run: msetCommand},
		&Command{Name: "msetnx", Arity: -3, Flags: Write | DenyOOM, Since: "1.0.1",
			Keys:   keys(KeySpec{Flags: OW | Insert, First: 1, Last: -1, Step: 2}),
			Syntax: "key value [key value ...]", Summary: "Stores several strings unless one of the keys exists.", Run: msetnxCommand},
		&Command{Name: "msetex", Arity: -4, Flags: Write | DenyOOM, Since: "8.4.0",
			Keys:    keys(KeySpec{Flags: OW | Update, First: 1, Counted: true, Step: 2}),
			Syntax:  "numkeys key value [key value ...] [NX|XX] [" + expirySyntax + "|KEEPTTL]",
			Summary: "Stores several strings that expire together, or none of them.", Run: msetexCommand},
	)
}

// storeOptions are the options that SET and MSETEX share.
type storeOptions struct {
	nx, xx bool
	expiry expiryChoice
}

// take reads the option at the head of rest, and returns its number of words:
// zero if it is unknown or conflicts with an earlier one.
func (o *storeOptions) take(rest [][]byte) int {
	switch {
	case is(rest[0], "nx") && !o.xx:
		o.nx = true
	case is(rest[0], "xx") && !o.nx:
		o.xx = true
	default:
		return o.expiry.take(rest, "keepttl")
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
func (c *Call) storeString(key, b []byte, deadline int64, event string) {
	if deadline > 0 && c.db.IsPast(deadline) {
		c.deleteAsDel(key)
		return
	}
	if event == "set" {
		c.db.PutString(key, b, deadline, event)
	} else {
		c.db.Update(key, value.String, str.Of(b), deadline, event)
	}
	switch deadline {
	case keyspace.NoDeadline:
		c.record([]byte("SET"), key, b)
	case keyspace.KeepDeadline:
		c.record([]byte("SET"), key, b, []byte("KEEPTTL"))
	default:
		c.db.Notify(key, value.String, "expire")
		if c.db.Journaling() {
			c.record([]byte("SET"), key, b, []byte("PXAT"), decimal(deadline))
		}
	}
}

// setKeyFlags asks for no right to read unless SET returns the old value.
func setKeyFlags(args [][]byte) KeyFlags {
	flags := OW | Update
	for _, word := range args[min(3, len(args)):] {
		if is(word, "get") {
			return RW | Access | Update
		}
		if new(comparison).take(word, nil) {
			flags = RW | Update
		}
	}
	return flags
}

func setCommand(c *Call) error {
	var (
		options storeOptions
		test    comparison
		get     bool
	)
	for rest := c.args[3:]; len(rest) > 0; {
		taken := options.take(rest)
		switch {
		case taken > 0:
		case is(rest[0], "get"):
			get, taken = true, 1
		case len(rest) > 1 && !options.nx && !options.xx && test.take(rest[0], rest[1]):
			taken = 2
		default:
			return errSyntax
		}
		rest = rest[taken:]
	}
	deadline, err := options.expiry.deadline(c, keyspace.NoDeadline, keyspace.KeepDeadline)
	if err != nil {
		return err
	}

	key := c.args[1]
	allowed := options.allows(c.db, key)
	if test.given && allowed {
		old, it, err := c.peekString(key)
		if err == nil {
			if allowed, err = test.holds(old, it.Exists()); !allowed {
				c.db.Touch(it)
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
		err = c.replyOK()
	default:
		c.reply.Null()
	}
	if allowed && err == nil {
		c.storeString(key, c.args[2], deadline, "set")
	}
	return err
}

func setexCommand(unit timeUnit) func(*Call) error {
	return func(c *Call) error {
		deadline, err := c.parsePositiveDeadline(c.args[2], unit)
		if err != nil {
			return err
		}
		c.storeString(c.args[1], c.args[3], deadline, "set")
		return c.replyOK()
	}
}

func getsetCommand(c *Call) error {
	if err := getCommand(c); err != nil {
		return err
	}
	c.storeString(c.args[1], c.args[2], keyspace.NoDeadline, "set")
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

func putStringPairs(db keyspace.DB, pairs [][]byte) {
	for i := 0; i < len(pairs); i += 2 {
		db.PrefetchLocked(pairs, i, 2)
		db.PutString(pairs[i], pairs[i+1], keyspace.NoDeadline, "set")
	}
}

func msetCommand(c *Call) error {
	if len(c.args)%2 == 0 {
		return errArity(c.cmd)
	}
	putStringPairs(c.db, c.args[1:])
	return c.replyOK()
}

func msetnxCommand(c *Call) error {
	if len(c.args)%2 == 0 {
		return errArity(c.cmd)
	}
	options := storeOptions{nx: true}
	allowed := options.allowsPairs(c.db, c.args[1:])
	if allowed {
		putStringPairs(c.db, c.args[1:])
	}
	return c.replyFlag(allowed)
}

var errMsetexCount = errors.New("ERR invalid numkeys value")

func msetexCommand(c *Call) error {
	count, err := parseIntIn(c.args[1], 1, math.MaxInt32, errMsetexCount)
	if err != nil {
		return err
	}
	if 2*count > int64(len(c.args)-2) {
		return errors.New("ERR wrong number of key-value pairs")
	}
	pairs, rest := c.args[2:2+2*count], c.args[2+2*count:]
	var options storeOptions
	for len(rest) > 0 {
		taken := options.take(rest)
		if taken == 0 {
			return errSyntax
		}
		rest = rest[taken:]
	}
	deadline, err := options.expiry.deadline(c, keyspace.NoDeadline, keyspace.KeepDeadline)
	if err != nil {
		return err
	}

	allowed := options.allowsPairs(c.db, pairs)
	for i := 0; allowed && i < len(pairs); i += 2 {
		c.storeString(pairs[i], pairs[i+1], deadline, "set")
	}
	return c.replyFlag(allowed)
}
