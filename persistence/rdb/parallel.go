package rdb

import (
	"cmp"
	"errors"
	"io"
	"sync"
)

// Each reads to the end, with one goroutine for each apply. That gets batches of
// records, whose byte slices hold only during the call. A single apply gets them
// all, in order. As the checksum comes last, an error puts in doubt all that was
// applied. Of several errors, it returns the one of the earliest batch.
//
// The goroutines take turns at the source, where they only find the ends of keys.
// They decode them afterwards, side by side.
func (r *Reader) Each(applies ...func([]Record) error) error {
	t := &turns{reader: r}
	if warn := r.Warn; warn != nil {
		var mu sync.Mutex
		r.Warn = func(message string) {
			mu.Lock()
			defer mu.Unlock()
			warn(message)
		}
	}
	var workers sync.WaitGroup
	for _, apply := range applies {
		workers.Go(func() {
			for b := new(batch); t.take(b); {
				if err := b.decode(); err != nil {
					t.fail(b, err)
				} else if err := apply(b.records); err != nil {
					t.fail(b, err)
				}
			}
		})
	}
	workers.Wait()
	if errors.Is(t.readErr, io.EOF) {
		return t.batchErr
	}
	return cmp.Or(t.batchErr, t.readErr)
}

// turns shares a Reader.
type turns struct {
	mu                sync.Mutex
	reader            *Reader
	readErr, batchErr error
	failedAt          int64
}

// take fills b, unless reading has ended.
func (t *turns) take(b *batch) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readErr != nil || t.batchErr != nil {
		return false
	}
	t.readErr = t.reader.fillBatch(b)
	return true
}

func (t *turns) fail(b *batch, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.batchErr == nil || b.start < t.failedAt {
		t.batchErr, t.failedAt = err, b.start
	}
}

// batch is a run of records, with the memory that their byte slices point into.
type batch struct {
	start   int64
	records []Record
	arena   []byte
	// rest reads the keys that follow records, from a copy of their bytes.
	rest Reader
}

// A batch stays in the processor's cache, yet is worth a turn.
const (
	batchRecords = 1024
	batchBytes   = 128 << 10
)

// keep copies s into the batch.
func (b *batch) keep(s []byte) []byte { return b.adopt(append(b.arena, s...)) }

// adopt takes the arena with something appended, and returns that addition.
func (b *batch) adopt(arena []byte) []byte {
	added := arena[len(b.arena):len(arena):len(arena)]
	b.arena = arena
	return added
}

func (b *batch) decode() (err error) {
	defer catch(&err)
	for b.rest.used < len(b.rest.window) {
		b.rest.readRecord(b)
	}
	return nil
}

// fillBatch replaces b's content with the next records. With the last, and only if
// the checksum is right, it returns io.EOF; any other error is an *Error.
func (r *Reader) fillBatch(b *batch) (err error) {
	defer catch(&err)
	if b.arena == nil {
		b.arena = make([]byte, 0, 4096) // So that an empty key is not nil.
	}
	rest := &b.rest
	b.start, b.records, b.arena, rest.window, rest.used = r.offset(), b.records[:0], b.arena[:0], rest.window[:0], 0
	if r.version == 0 {
		r.readHeader()
	}
	for len(b.records) < batchRecords && len(b.arena) < batchBytes && r.offset()-b.start < batchBytes {
		if size := r.skim(); size > 0 {
			rest.Options, rest.version, rest.db, rest.base = r.Options, r.version, r.db, r.offset()
			rest.window = append(rest.window, r.take(size)...)
			return nil
		}
		if !r.readRecord(b) {
			r.readChecksum()
			return io.EOF
		}
	}
	return nil
}

// skim returns the size of a batch of keys that lie whole in the window. It stops
// before all that is rare or looks wrong, which readRecord then deals with.
func (r *Reader) skim() (size int) {
	var unfinished error
	defer catch(&unfinished)
	ahead := input{window: r.window[r.used:]}
	var prefix Record
	for keys := 0; keys < batchRecords && size < batchBytes && size < len(ahead.window); keys++ {
		if !ahead.skipKey(ahead.readKeyPrefix(&prefix)) {
			break
		}
		size = ahead.used
	}
	return size
}

// skipKey passes over a key and its value, if it knows the encoding.
func (in *input) skipKey(encoding byte) bool {
	switch encoding {
	case typeString, typeHashListpack, typeSetListpack, typeSetIntset, typeZSetListpack,
		typeHashZiplist, typeZSetZiplist, typeListZiplist:
		in.skipString()
		in.skipString()
	case typeList, typeSet, typeHash, typeZSet, typeListZiplists, typeListListpacks:
		in.skipString()
		for range in.count() {
			if encoding == typeListListpacks {
				in.length()
			}
			if in.skipString(); encoding == typeHash {
				in.skipString()
			} else if encoding == typeZSet {
				in.take(8)
			}
		}
	default:
		return false
	}
	return true
}

func (in *input) skipString() {
	if w := in.window[in.used:]; len(w) > length14 { // Then whatever is short lies in it.
		if w[0] < length14 {
			in.used += 1 + int(w[0])
			return
		} else if w[0]-stringInt8 <= stringInt32-stringInt8 {
			in.used += 1 + 1<<(w[0]-stringInt8)
			return
		}
	}
	var size uint64
	switch first := in.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		size = 1 << (first - stringInt8)
	case stringLZF:
		size, _ = in.length(), in.length()
	default:
		size = in.lengthFrom(first)
	}
	in.take(in.present(size))
}
