package journal

import (
	"bytes"
	"strconv"

	"moonbase/datatypes/resp"
)

// LargeRecord is the length of Data from which a Log may keep it in place of a copy.
// Whoever has appended such a record must not reuse its Data.
const LargeRecord = 1 << 20

// Record is the Redis commands that redo one transaction.
type Record struct {
	// Data holds the commands, with a SELECT wherever the database changes.
	Data     []byte
	Commands int
	// FirstDB must be selected before Data, and LastDB is selected after it.
	FirstDB, LastDB int
	// OnlyExpiry says that the transaction did nothing but remove what had expired.
	OnlyExpiry bool
	// Features has those of the commands, and perhaps of some that were rolled back.
	Features Features
	// LastUse says that nobody reads a large Data after Writer.Append, so it may be recycled once written.
	LastUse bool
}

// Features is a set of the things in a log that some versions of Redis lack.
type Features uint8

// The features.
const (
	Functions Features = 1 << iota
	FieldDeadlines
	ReleasedEntries
)

// FeatureOf returns the feature that a command belongs to, if any.
func FeatureOf(name []byte) Features {
	is := func(word string) bool { return len(name) == len(word) && bytes.EqualFold(name, []byte(word)) }
	switch {
	case is("function"):
		return Functions
	case is("hpexpireat"):
		return FieldDeadlines
	case is("xnack"):
		return ReleasedEntries
	}
	return 0
}

// Add appends a command that runs in db.
func (r *Record) Add(db int, args ...[]byte) {
	const large, framing = 64 << 10, len("$4294967296\r\n\r\n")
	if r.Commands == 0 {
		r.FirstDB, r.Features = db, 0
	} else if r.LastDB != db {
		r.Data = appendSelect(r.Data, db)
	}
	r.LastDB = db
	r.Features |= FeatureOf(args[0])
	need := len(r.Data) + framing
	for _, arg := range args {
		need += len(arg) + framing
	}
	if need > large && need > cap(r.Data) {
		// append grows a large buffer by a quarter, and so would copy a long script's records five times over.
		size := max(need, 2*len(r.Data))
		r.Data = append(resp.NewBuffer(size, 2*size), r.Data...)
	}
	r.Data = resp.AppendCommand(r.Data, args...)
	r.Commands++
}

func appendSelect(dst []byte, db int) []byte {
	var digits [20]byte
	return resp.AppendCommand(dst, []byte("SELECT"), strconv.AppendInt(digits[:0], int64(db), 10))
}

var (
	multi = resp.AppendCommand(nil, []byte("MULTI"))
	exec  = resp.AppendCommand(nil, []byte("EXEC"))
)

// Encoder joins records into one stream of commands, as an append-only file and a
// replica take it. The zero Encoder starts a stream.
type Encoder struct {
	// DB is the database that the stream has selected.
	DB int
	// Selected says that every reader knows DB. Clear it where one may join the stream.
	Selected bool

	head []byte
}

// Frame returns what goes before and after r.Data in the stream: a SELECT if one is
// needed, and MULTI and EXEC around several commands. Both hold until the next call.
func (e *Encoder) Frame(r *Record) (head, tail []byte) {
	e.head = e.head[:0]
	if !e.Selected || e.DB != r.FirstDB {
		e.head = appendSelect(e.head, r.FirstDB)
	}
	if e.DB, e.Selected = r.LastDB, true; r.Commands > 1 {
		e.head, tail = append(e.head, multi...), exec
	}
	return e.head, tail
}

// Brackets reports whether a command of a stream is the MULTI or the EXEC of a transaction.
func Brackets(args [][]byte) (opens, closes bool) {
	return len(args) == 1 && bytes.EqualFold(args[0], []byte("multi")), len(args) == 1 && bytes.EqualFold(args[0], []byte("exec"))
}

// Decoder cuts a stream's commands into transactions, for an Applier.
type Decoder struct {
	inMulti bool
	// commands are those of the open MULTI. They point into words, and those into text.
	commands [][][]byte
	words    [][]byte
	text     []byte
}

// Add takes the stream's next command. Unless InTransaction then reports true, Take
// must come before args change.
func (d *Decoder) Add(args [][]byte) {
	switch opens, closes := Brackets(args); {
	case opens && !d.inMulti, closes && d.inMulti:
		d.inMulti = opens
	case d.inMulti:
		d.commands = append(d.commands, d.clone(args))
	default:
		d.commands = append(d.commands, args)
	}
}

// InTransaction reports whether a MULTI still lacks its EXEC.
func (d *Decoder) InTransaction() bool { return d.inMulti }

// Take returns the commands since the last Take. They hold until the next Add.
func (d *Decoder) Take() [][][]byte {
	const keptBytes = 1 << 20
	commands := d.commands
	if cap(d.text) > keptBytes {
		*d = Decoder{}
	}
	d.commands, d.words, d.text = d.commands[:0], d.words[:0], d.text[:0]
	return commands
}

// clone copies args. A buffer that grows leaves earlier copies where they were.
func (d *Decoder) clone(args [][]byte) [][]byte {
	for _, arg := range args {
		d.text = append(d.text, arg...)
		end := len(d.text)
		d.words = append(d.words, d.text[end-len(arg):end:end])
	}
	end := len(d.words)
	return d.words[end-len(args) : end : end]
}
