package rdb

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"moonbase/datatypes/value"
)

// Reader reads one RDB file. It takes from its source exactly the file's bytes,
// so that a log or a replication stream can follow. It does not notice a key that
// occurs twice.
type Reader struct {
	decoder
	db  int
	err error
}

// NewReader returns a Reader of src, which is fastest with a buffer of 256 KiB
// or more.
func NewReader(src *bufio.Reader, options Options) *Reader {
	return &Reader{decoder: decoder{input: newInput(options, src, nil)}}
}

// HasHeader reports whether src starts as an RDB file does. It consumes nothing.
func HasHeader(src *bufio.Reader) bool {
	start, _ := src.Peek(len("VALKEY"))
	return strings.HasPrefix(string(start), "REDIS") || string(start) == "VALKEY"
}

// Offset returns how many bytes were read, which at the end is the file's size.
func (r *Reader) Offset() int64 { return r.offset() }

// Batch is a run of records, with the memory that their byte slices point into.
type Batch struct {
	Records []Record
	arena   []byte
}

// A batch stays in the processor's cache, yet is worth handing to a goroutine.
const (
	batchRecords = 1024
	batchBytes   = 256 << 10
)

// keep copies s into the batch.
func (b *Batch) keep(s []byte) []byte { return b.adopt(append(b.arena, s...)) }

// adopt takes the arena with something appended, and returns that addition.
func (b *Batch) adopt(arena []byte) []byte {
	added := arena[len(b.arena):len(arena):len(arena)]
	b.arena = arena
	return added
}

// Read replaces b's content with the next records. After the last, and only if
// the checksum is right, it returns io.EOF; any other error is an *Error.
func (r *Reader) Read(b *Batch) error {
	if b.Records = b.Records[:0]; r.err == nil {
		r.err = r.fillBatch(b)
	}
	if len(b.Records) > 0 {
		return nil
	}
	return r.err
}

// Each reads to the end, and meanwhile calls apply on a second goroutine with one
// batch after another. Their byte slices hold only during the call. As the
// checksum comes last, an error puts in doubt all that was applied.
func (r *Reader) Each(apply func([]Record) error) error {
	const batches = 4
	full, free := make(chan *Batch, batches), make(chan *Batch, batches)
	for range batches {
		free <- new(Batch)
	}
	var readErr, applyErr error
	go func() {
		defer close(free)
		for b := range full {
			if applyErr = apply(b.Records); applyErr != nil {
				return
			}
			free <- b
		}
	}()
	for b := range free {
		if readErr != nil {
			continue // until apply has had every batch
		}
		if readErr = r.Read(b); readErr == nil {
			full <- b
		} else {
			close(full)
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return cmp.Or(applyErr, readErr)
}

func (r *Reader) fillBatch(b *Batch) (err error) {
	defer catch(&err)
	if r.version == 0 {
		r.readHeader()
	}
	if b.arena = b.arena[:0]; b.arena == nil {
		b.arena = make([]byte, 0, 4096)
	}
	for start := r.offset(); len(b.Records) < batchRecords && len(b.arena) < batchBytes && r.offset()-start < batchBytes; {
		if !r.readRecord(b) {
			r.readChecksum()
			return io.EOF
		}
	}
	return nil
}

func (r *Reader) readHeader() {
	header := string(r.take(len("REDIS0011")))
	digits, redis := strings.CutPrefix(header, "REDIS")
	digits, valkey := strings.CutPrefix(digits, "VALKEY")
	version, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || !redis && !valkey {
		r.fail("not an RDB file: it starts with %q", header)
	}
	if r.version = Version(version); !r.version.readable() || valkey != (r.version == versionValkey) {
		r.fail("format %s is %w", header, ErrUnsupported)
	}
}

func (r *Reader) readChecksum() {
	r.consume()
	if r.version < versionChecksum {
		return
	}
	// Under "rdbchecksum no", a file ends in zeros.
	computed := r.crc
	if stored := uint64(r.int64()); stored != 0 && stored != computed {
		r.fail("wrong checksum: the file says %016x, and its data gives %016x", stored, computed)
	}
	r.consume()
}

// readRecord adds at most one record to b, and reports false at the end.
func (r *Reader) readRecord(b *Batch) bool {
	record := Record{DB: r.db, Offset: r.offset()}
	op := r.readKeyPrefix(&record)
	switch op {
	case opEOF:
		return false
	case opSelectDB:
		db := r.length()
		if db > math.MaxInt32 {
			r.fail("invalid database number %d", db)
		}
		r.db = int(db)
		return true
	case opSlotInfo:
		_, _, _ = r.length(), r.length(), r.length() // sizing hints for a cluster node
		return true
	case opModuleAux:
		r.skipModuleAux()
		return true
	case opResizeDB:
		const smallestKey = 3
		record.Kind, record.Keys = KindSize, int(min(r.length(), uint64(r.remaining()/smallestKey)))
		r.length() // how many of them expire
	case opAux:
		record.Kind, record.Key = KindAux, b.adopt(r.appendString(b.arena))
		record.Text = b.adopt(r.appendString(b.arena))
	case opFunction:
		record.Kind, record.Text = KindFunction, b.adopt(r.appendString(b.arena))
	default:
		if !r.readKey(op, &record, b) {
			return true
		}
	}
	b.Records = append(b.Records, record)
	return true
}

// readKeyPrefix reads what may stand before a key, and returns the byte after it.
func (r *Reader) readKeyPrefix(record *Record) byte {
	for prefixed := false; ; prefixed = true {
		switch op := r.byte(); op {
		case opExpireMs:
			record.ExpireAt = max(r.int64(), 1)
		case opExpireSeconds:
			record.ExpireAt = max(signed(r.take(4))*1000, 1)
		case opIdle:
			record.Idle = int64(min(r.length(), math.MaxInt32))
		case opFreq:
			record.Freq, record.HasFreq = r.byte(), true
		default:
			if prefixed && op >= opSlotInfo {
				r.fail("opcode %d stands where a key should", op)
			}
			return op
		}
	}
}

// readKey reports false for a key that has no content.
func (r *Reader) readKey(encoding byte, record *Record, b *Batch) bool {
	if encoding >= opFirst {
		r.fail("opcode %d is %w", encoding, ErrUnsupported)
	}
	record.Key = b.adopt(r.appendString(b.arena))
	r.key = record.Key
	if record.Type = r.readValue(encoding); record.Type == value.None {
		r.leaveOut("a collection without elements")
	}
	r.key = nil
	if record.Value.Large = r.value.Large; r.value.Large == nil {
		record.Value.Packed = b.keep(r.value.Packed)
	}
	return record.Type != value.None
}
