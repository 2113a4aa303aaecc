package rdb

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Writer frames encoded records as a file. The first error sticks, and Finish
// returns it.
//
// The header, which comes first, names the version, but only the keys tell which
// one is needed. Where the destination is an io.WriterAt, such as a file, start
// with VersionBase: Finish mends the header and the checksum if a key needed more.
// For a socket, start with a version that is known to be enough.
type Writer struct {
	dst             io.Writer
	encoder         Encoder
	buffer          []byte
	written         int64
	crc             uint64
	db              int
	started, needed Version
	err             error
}

// writeSize is long enough for checksum to run at full speed.
const writeSize = 256 << 10

func header(v Version) []byte {
	if v == versionValkey {
		return fmt.Appendf(nil, "VALKEY%03d", v)
	}
	return fmt.Appendf(nil, "REDIS%04d", v)
}

// NewWriter starts a file, which must be at offset 0 of dst.
func NewWriter(dst io.Writer, v Version) *Writer {
	return &Writer{dst: dst, buffer: header(v), db: -1, started: v, needed: v}
}

// Aux writes a fact about the file, such as "redis-ver" or "aof-base".
func (w *Writer) Aux(name, text string) {
	w.buffer = w.encoder.appendString(append(w.buffer, opAux), []byte(name))
	w.buffer = w.encoder.appendString(w.buffer, []byte(text))
}

// Function writes the source of a function library.
func (w *Writer) Function(source []byte) {
	w.buffer, w.needed = w.encoder.appendFunction(w.buffer, source), max(w.needed, VersionFunctions)
}

// Size announces how many keys db has and how many of them expire, so that a
// reader can size its tables. It belongs before the first of them.
func (w *Writer) Size(db, keys, expiring int) {
	w.selectDB(db)
	w.buffer = appendLength(appendLength(append(w.buffer, opResizeDB), keys), expiring)
}

func (w *Writer) selectDB(db int) {
	if db != w.db {
		w.buffer, w.db = appendLength(append(w.buffer, opSelectDB), db), db
	}
}

// Keys writes whole records of keys in db, as made by Encoder.AppendKey. needs
// is the highest version that it returned for them. Databases may alternate.
func (w *Writer) Keys(db int, records []byte, needs Version) error {
	if needs == versionTooNew {
		w.err = ErrTooNew
	}
	w.selectDB(db)
	w.needed = max(w.needed, needs)
	if len(records) >= writeSize {
		w.flush()
		w.write(records)
	} else if w.buffer = append(w.buffer, records...); len(w.buffer) >= writeSize {
		w.flush()
	}
	return w.err
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		w.crc, w.written = checksum(w.crc, b), w.written+int64(len(b))
		_, w.err = w.dst.Write(b)
	}
}

func (w *Writer) flush() {
	w.write(w.buffer)
	w.buffer = w.buffer[:0]
}

// Finish ends the file and returns its version. It neither syncs nor closes dst.
func (w *Writer) Finish() (Version, error) {
	w.buffer = append(w.buffer, opEOF)
	if w.flush(); w.err != nil {
		return 0, w.err
	}
	if w.needed == w.started {
		w.write(binary.LittleEndian.AppendUint64(nil, w.crc))
		return w.needed, w.err
	}
	file, ok := w.dst.(io.WriterAt)
	if !ok {
		return 0, fmt.Errorf("the data needs RDB version %d, but the header already says %d", w.needed, w.started)
	}
	// A CRC is linear, so a change adds the sum of the bits that changed, followed
	// by zeros to the end.
	mended := header(w.needed)
	change := checksum(0, header(w.started)) ^ checksum(0, mended)
	w.write(binary.LittleEndian.AppendUint64(nil, w.crc^checksumZeros(change, w.written-int64(len(mended)))))
	if w.err == nil {
		_, w.err = file.WriteAt(mended, 0)
	}
	return w.needed, w.err
}
