package command

import (
	"moonbase/datatypes/number"
	"moonbase/server/acl"
)

// KeyFlags say what a command does with a key, as Redis's key specifications do.
type KeyFlags uint16

// A key has exactly one of the first four, and any of the others.
const (
	RO KeyFlags = 1 << iota // Reads the value.
	RW                      // Changes the value.
	OW                      // Overwrites the value.
	RM                      // Deletes the key.

	Access // Returns or copies data from the value.
	Update // Changes existing data.
	Insert // Only adds data.
	Delete // Removes data.

	NotKey // Stands alone, for a word that clients route by and that takes no lock.
)

// KeySpec locates one run of keys among a command's words.
type KeySpec struct {
	Flags KeyFlags
	// First is the index of the first key or, if Counted, of the number of keys
	// that follow it.
	First   int
	Counted bool
	// Last is the index of the last key. If negative, it counts from the end.
	Last int
	// Step is the distance between keys.
	Step int
	// Find, if set, takes the place of the above for keys that follow a keyword.
	// It appends their indexes, and must cope with any words. COMMAND INFO still
	// shows the above as their usual place, unless First is 0.
	Find func(indexes []int, args [][]byte) []int
	// Vary, if set, narrows Flags to what one request does. It must cope with any words.
	Vary func(args [][]byte) KeyFlags
}

// KeyAt is a single key.
func KeyAt(index int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, First: index, Last: index, Step: 1}
}

// KeyRange is the keys from first to last.
func KeyRange(first, last int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, First: first, Last: last, Step: 1}
}

// CountedKeys is the keys that follow their count, which is at index.
func CountedKeys(index int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, First: index, Counted: true, Step: 1}
}

// Keys lists a row's specifications.
func Keys(specs ...KeySpec) []KeySpec { return specs }

// FirstKey is the usual case: one key, right after the name.
func FirstKey(flags KeyFlags) []KeySpec { return Keys(KeyAt(1, flags)) }

// findSoleKey returns the value for Spec.SoleKey.
func (cmd *Spec) findSoleKey() int {
	if len(cmd.Keys) != 1 {
		return 0
	}
	spec := &cmd.Keys[0]
	if spec.Find != nil || spec.Counted || spec.Flags == NotKey || spec.First != spec.Last || spec.First >= max(cmd.Arity, -cmd.Arity) {
		return 0
	}
	return spec.First
}

// AppendIndexes appends where the keys are in args. A count that does not fit
// gives no keys, and the handler refuses it.
func (spec *KeySpec) AppendIndexes(indexes []int, args [][]byte) []int {
	if spec.Find != nil {
		return spec.Find(indexes, args)
	}
	if spec.Flags == NotKey {
		return indexes
	}
	first, last := spec.First, spec.Last
	if spec.Counted {
		count, _ := number.ParseInt(args[first])
		if first++; count < 1 || count > int64((len(args)-first)/spec.Step) {
			return indexes
		}
		last = first + int(count-1)*spec.Step
	} else if last < 0 {
		last += len(args)
	}
	for i := first; i <= last && i < len(args); i += spec.Step {
		indexes = append(indexes, i)
	}
	return indexes
}

// FlagsFor returns what one request does with the keys.
func (spec *KeySpec) FlagsFor(args [][]byte) KeyFlags {
	if spec.Vary != nil {
		return spec.Vary(args)
	}
	return spec.Flags
}

// AppendKeyIndexes appends where the keys are in args, which must fit cmd's arity.
func (cmd *Spec) AppendKeyIndexes(indexes []int, args [][]byte) []int {
	for i := range cmd.Keys {
		indexes = cmd.Keys[i].AppendIndexes(indexes, args)
	}
	return indexes
}

// Needs is the permission that such a use of a key takes.
func (flags KeyFlags) Needs() (needs acl.Access) {
	if flags&Access != 0 {
		needs |= acl.Read
	}
	if flags&(Update|Insert|Delete) != 0 {
		needs |= acl.Write
	}
	return needs
}
