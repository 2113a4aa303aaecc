package strings

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/zeebo/xxh3"

	"moonbase/server/command"
)

func compareCommands() []*command.Spec {
	return command.Group("string", []*command.Spec{
		{Name: "digest", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "8.4.0",
			Syntax: "key", Summary: "Returns a string's XXH3 hash, for IFDEQ and IFDNE.", Run: digestCommand},
		{Name: "delex", Arity: -2, Flags: command.Write | command.Fast, Keys: varyingKey(command.RW|command.Delete, delexKeyFlags), Since: "8.4.0",
			Syntax: "key [" + comparisonSyntax + "]", Summary: "Deletes a key, depending on its value or digest.", Run: delexCommand},
		{Name: "delifeq", Arity: 3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.RM | command.Delete), Since: "9.0.0",
			Syntax: "key value", Summary: "Deletes a string if it has this value, as in Valkey.", Run: delifeqCommand},
	})
}

const comparisonSyntax = "IFEQ ifeq-value|IFNE ifne-value|IFDEQ ifdeq-digest|IFDNE ifdne-digest"

// comparison is a condition on the string that a key holds.
type comparison struct {
	given, equal, byDigest bool
	operand                []byte
}

// take reads an option, unless it is unknown or of another kind than an earlier one.
func (t *comparison) take(option, operand []byte) bool {
	equal, byDigest := command.IsWord(option, "ifeq") || command.IsWord(option, "ifdeq"), command.IsWord(option, "ifdeq") || command.IsWord(option, "ifdne")
	if !equal && !byDigest && !command.IsWord(option, "ifne") || t.given && (t.equal != equal || t.byDigest != byDigest) {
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

func digestCommand(c *command.Call) error {
	b, exists, err := c.DB.String(c.Args[1])
	if err != nil {
		return err
	}
	digest := stringDigest(b)
	return c.ReplyBulkOrNull(digest[:], exists)
}

func delexKeyFlags(args [][]byte) command.KeyFlags {
	if len(args) > 2 {
		return command.RW | command.Delete
	}
	return command.RM | command.Delete
}

func delexCommand(c *command.Call) error {
	key := c.Args[1]
	if len(c.Args) == 2 {
		return c.ReplyFlag(c.DeleteAsDel(key))
	}
	if len(c.Args) != 4 {
		return command.ErrArity(c.Spec)
	}
	b, exists, err := c.DB.String(key)
	var test comparison
	switch {
	case !exists:
		return c.ReplyInt(0)
	case err != nil:
		return errors.New("ERR Key should be of string type if conditions are specified")
	case !test.take(c.Args[2], c.Args[3]):
		return errors.New("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	holds, err := test.holds(b, true)
	if err != nil {
		return err
	}
	return c.ReplyFlag(holds && c.DeleteAsDel(key))
}

func delifeqCommand(c *command.Call) error {
	b, _, err := peekString(c, c.Args[1])
	if err != nil {
		return err
	}
	return c.ReplyFlag(bytes.Equal(b, c.Args[2]) && c.DeleteAsDel(c.Args[1]))
}
