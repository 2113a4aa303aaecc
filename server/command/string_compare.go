package command

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/zeebo/xxh3"
)

func init() {
	register("string",
		&Command{Name: "digest", Arity: 2, Flags: ReadOnly | Fast, Keys: firstKey(RO | Access), Since: "8.4.0",
			Syntax: "key", Summary: "Returns a string's XXH3 hash, for IFDEQ and IFDNE.", Run: digestCommand},
		&Command{Name: "delex", Arity: -2, Flags: Write | Fast, Keys: varyingKey(RW|Delete, delexKeyFlags), Since: "8.4.0",
			Syntax: "key [" + comparisonSyntax + "]", Summary: "Deletes a key, depending on its value or digest.", Run: delexCommand},
		&Command{Name: "delifeq", Arity: 3, Flags: Write | Fast, Keys: firstKey(RM | Delete), Since: "9.0.0",
			Syntax: "key value", Summary: "Deletes a string if it has this value, as in Valkey.", Run: delifeqCommand},
	)
}

const comparisonSyntax = "IFEQ ifeq-value|IFNE ifne-value|IFDEQ ifdeq-digest|IFDNE ifdne-digest"

// comparison is a condition on the string that a key holds.
type comparison struct {
	given, equal, byDigest bool
	operand                []byte
}

// take reads an option, unless it is unknown or of another kind than an earlier one.
func (t *comparison) take(option, operand []byte) bool {
	equal, byDigest := is(option, "ifeq") || is(option, "ifdeq"), is(option, "ifdeq") || is(option, "ifdne")
	if !equal && !byDigest && !is(option, "ifne") || t.given && (t.equal != equal || t.byDigest != byDigest) {
		return false
	}
	*t = comparison{true, equal, byDigest, operand}
	return true
}

// holds tests a string. A missing one equals nothing.
func (t *comparison) holds(b []byte, exists bool) (bool, error) {
	switch {
	case !exists:
		return !t.equal, nil
	case !t.byDigest:
		return bytes.Equal(b, t.operand) == t.equal, nil
	}
	digest := stringDigest(b)
	if len(t.operand) != len(digest) {
		return false, errors.New("ERR must be exactly 16 hexadecimal characters")
	}
	return bytes.EqualFold(digest[:], t.operand) == t.equal, nil
}

func stringDigest(b []byte) (digest [16]byte) {
	hex.Encode(digest[:], binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxh3.Hash(b)))
	return digest
}

func digestCommand(c *Call) error {
	b, exists, err := c.db.String(c.args[1])
	if err != nil {
		return err
	}
	digest := stringDigest(b)
	return c.replyBulkOrNull(digest[:], exists)
}

func delexKeyFlags(args [][]byte) KeyFlags {
	if len(args) > 2 {
		return RW | Delete
	}
	return RM | Delete
}

func delexCommand(c *Call) error {
	key := c.args[1]
	if len(c.args) == 2 {
		return c.replyFlag(c.deleteAsDel(key))
	}
	if len(c.args) != 4 {
		return errArity(c.cmd)
	}
	b, exists, err := c.db.String(key)
	var test comparison
	switch {
	case !exists:
		return c.replyInt(0)
	case err != nil:
		return errors.New("ERR Key should be of string type if conditions are specified")
	case !test.take(c.args[2], c.args[3]):
		return errors.New("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	holds, err := test.holds(b, true)
	if err != nil {
		return err
	}
	return c.replyFlag(holds && c.deleteAsDel(key))
}

func delifeqCommand(c *Call) error {
	b, _, err := c.peekString(c.args[1])
	if err != nil {
		return err
	}
	return c.replyFlag(bytes.Equal(b, c.args[2]) && c.deleteAsDel(c.args[1]))
}
