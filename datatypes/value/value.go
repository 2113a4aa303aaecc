// Package value is the contract between the keyspace and the data types.
//
// Each type's package declares its handle as a Value under another name, as in
// "type Hash value.Value", and gives it methods. The keyspace fills a handle in,
// lends it to a command, and stores what it holds afterwards.
package value

// Type is what TYPE reports for a key.
type Type uint8

// The types. None is a missing key.
const (
	None Type = iota
	String
	List
	Set
	ZSet
	Hash
	Stream
)

// String returns Redis's name for the type.
func (t Type) String() string {
	return [...]string{"none", "string", "list", "set", "zset", "hash", "stream"}[t]
}

// MaxPacked is the most bytes that a packed value may hold.
const MaxPacked = 32 << 10

// Value is the content of one key, in one of two forms. The zero Value is empty.
//
// Bytes that a handle returns point into the value, and hold until it changes.
// Bytes that a handle is given are copied, and must not point into it.
type Value struct {
	// Packed is the small form, which lives inside the key's own allocation.
	// A type changes it in place or with append, and keeps no undo for it: the
	// keyspace has a copy. An emptied collection has length zero.
	Packed []byte
	// Large replaces Packed once the value outgrows it, and never turns back.
	Large Large
	// Edit is nil in a handle that was lent for reading, so a write panics.
	Edit *Edit
}

// Large is a value that has structures of its own.
type Large interface {
	// Empty reports whether the key should now be deleted.
	Empty() bool
	// Memory estimates the heap bytes held, in constant time.
	Memory() int
	// Clone returns a copy. A change to either does not reach the other.
	Clone() Large
}

// Expiring is a Large whose parts can expire one by one.
type Expiring interface {
	// NextExpiry is the earliest deadline of a part in Unix milliseconds, or 0.
	NextExpiry() int64
}

// Indexed is a Large that finds its members in a hash table.
type Indexed interface {
	// Prefetch brings members into the processor's cache. The caller must keep
	// the result, which means nothing, or the compiler may drop the reads.
	Prefetch(members [][]byte) uint64
}

// Edit collects what a run of changes to one value did.
type Edit struct {
	// Changes counts the elements added, removed or overwritten. While it is
	// zero, the keyspace takes the value to be untouched.
	Changes int
	// Room is how many spare bytes a packed value asks for, in case it has to move to new memory.
	Room int
	// Undo is nil when the changes will never be taken back.
	Undo UndoLog
}

// UndoLog takes the inverse of each change to a Large.
type UndoLog interface {
	// Record adds a step that keeps about size bytes alive. Steps run newest
	// first. A step refers to the Large itself, as the handle will be gone.
	Record(size int, inverse func())
}
