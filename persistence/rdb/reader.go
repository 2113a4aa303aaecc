package rdb

import (
	"bufio"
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
	db int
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
func (r *Reader) readRecord(b *batch) bool {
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
		_, _ = r.length(), r.length() // sizing hints for a database
		return true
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
	b.records = append(b.records, record)
	return true
}

// readKeyPrefix reads what may stand before a key, and returns the byte after it.
func (in *input) readKeyPrefix(record *Record) byte {
	for prefixed := false; ; prefixed = true {
		switch op := in.byte(); op {
		case opExpireMs:
			record.ExpireAt = max(in.int64(), 1)
		case opExpireSeconds:
			record.ExpireAt = max(signed(in.take(4))*1000, 1)
		case opIdle:
			record.Idle = int64(min(in.length(), math.MaxInt32))
		case opFreq:
			record.Freq, record.HasFreq = in.byte(), true
		default:
			if prefixed && op >= opSlotInfo {
				in.fail("opcode %d stands where a key should", op)
			}
			return op
		}
	}
}

// readKey reports false for a key that has no content.
func (r *Reader) readKey(encoding byte, record *Record, b *batch) bool {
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
