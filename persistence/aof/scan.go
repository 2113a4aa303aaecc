package aof

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"moonbase/datatypes/resp"
	"moonbase/persistence/journal"
)

// Fault is the place where a log stops being readable.
type Fault struct {
	Path string
	// Offset is the end of the last whole transaction.
	Offset int64
	Reason string
	// Torn says that this is what a crash leaves: the last write, unfinished.
	// Otherwise it is damage, and data may follow it.
	Torn bool
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: offset %d: %s", f.Path, f.Offset, f.Reason) }

// timestampPrefix starts the only annotation that Redis writes.
const timestampPrefix = "#TS:"

// maxAnnotation is the longest line that starts with '#'. Redis has the same limit.
const maxAnnotation = 1024

// scanner reads the commands of one file.
type scanner struct {
	file   *io.SectionReader
	apply  func(args [][]byte) error
	reader resp.Reader
	// reader's buffer holds the file from bufferStart up to fed.
	bufferStart, fed int64
	ioErr            error

	// batchEnd is where the latest batch and any padding after it end, or -1.
	batchEnd int64
	// multi is where an open transaction outside any batch starts, or -1. Its
	// commands are read twice, so that none is kept or applied before its EXEC.
	multi int64
	// trusted is the offset up to which the transactions are known to be whole.
	trusted int64
}

// scan applies the commands from start on, each only once its transaction is known
// to be whole. An error is a *Fault, or one of reading or of apply.
func scan(file *io.SectionReader, start int64, apply func(args [][]byte) error) error {
	return newScanner(file, start, apply).run()
}

func newScanner(file *io.SectionReader, start int64, apply func(args [][]byte) error) *scanner {
	return &scanner{file: file, apply: apply, fed: start, batchEnd: -1, multi: -1}
}

func (s *scanner) run() error {
	for s.need(1) {
		var err error
		switch s.reader.Buffered()[0] {
		case '*':
			err = s.command()
		case '#':
			err = s.annotation()
		default:
			err = s.unreadable("expected a command")
		}
		if s.ioErr != nil {
			break
		}
		if err != nil {
			return err
		}
	}
	if s.ioErr == nil && s.multi >= 0 {
		return s.fault(true, "a transaction has no EXEC")
	}
	return s.ioErr
}

// Read feeds the reader.
func (s *scanner) Read(b []byte) (int, error) {
	s.bufferStart = s.offset()
	n, err := s.file.ReadAt(b, s.fed)
	if s.fed += int64(n); err != nil && !errors.Is(err, io.EOF) {
		s.ioErr = err
	}
	return n, err
}

func (s *scanner) offset() int64 { return s.fed - int64(len(s.reader.Buffered())) }

// need reports whether n bytes could be buffered.
func (s *scanner) need(n int64) bool {
	for int64(len(s.reader.Buffered())) < n {
		if s.reader.Fill(s) != nil {
			return false
		}
	}
	return true
}

func (s *scanner) command() error {
	start := s.offset()
	if s.need(2) && s.reader.Buffered()[1]-'1' > 8 {
		return s.unreadable("a command has no words")
	}
	args, err := s.reader.Next()
	for args == nil && err == nil {
		if s.reader.Fill(s) != nil {
			return s.fault(!s.batchFollows(start), "the file ends inside a command")
		}
		args, err = s.reader.Next()
	}
	if err != nil {
		return s.unreadable(err.Error())
	}

	opens, closes := journal.Brackets(args)
	switch {
	case start < s.trusted && (opens || closes):
	case opens && s.multi < 0:
		s.multi = start
	case closes && s.multi >= 0:
		s.trusted = s.offset()
		s.rewind(s.multi)
		s.multi = -1
	case opens || closes:
		fault := s.fault(false, "MULTI and EXEC do not match")
		fault.Offset = min(fault.Offset, start)
		return fault
	case s.multi < 0:
		if err := s.apply(args); err != nil {
			return fmt.Errorf("offset %d: command %.64q: %w", start, args[0], err)
		}
	}
	return nil
}

// rewind goes back to an earlier command, within the buffer if it is still there.
func (s *scanner) rewind(offset int64) {
	if offset >= s.bufferStart {
		s.reader.Skip(int(offset - s.offset()))
		return
	}
	s.reader.Skip(len(s.reader.Buffered()))
	s.fed = offset
}

func (s *scanner) annotation() error {
	s.need(maxAnnotation)
	line := s.reader.Buffered()
	if length, sum, ok := parseHeader(line); ok {
		return s.batch(length, sum)
	}
	end := bytes.IndexByte(line[:min(len(line), maxAnnotation)], '\n')
	switch {
	case end < 0 && len(line) < maxAnnotation:
		return s.fault(true, "the file ends inside a line")
	case end > 0 && s.offset() == s.batchEnd && isPadding(line[:end], s.offset()):
		s.batchEnd += int64(end + 1)
	case end < 0 || bytes.IndexByte(line[:end], 0) >= 0 || bytes.HasPrefix(line, []byte(headerPrefix)),
		s.offset() == s.batchEnd && !bytes.HasPrefix(line, []byte(timestampPrefix)):
		return s.unreadable("a batch's first line is damaged")
	}
	s.reader.Skip(end + 1)
	return nil
}

func (s *scanner) batch(length int64, sum uint32) error {
	size := int64(headerSize) + length
	end := s.offset() + size
	switch {
	case s.multi >= 0:
		return s.fault(false, "a transaction has no EXEC")
	case end > s.file.Size() || !s.need(size):
		return s.fault(true, "the file ends inside a batch")
	case checksum(s.reader.Buffered()[headerSize:size]) != sum:
		return s.fault(s.unwrittenFrom(end), "a batch does not match its checksum")
	}
	s.reader.Skip(headerSize)
	s.batchEnd, s.trusted = end, end
	return nil
}

func (s *scanner) fault(torn bool, reason string) *Fault {
	offset := s.offset()
	if s.multi >= 0 {
		offset = s.multi
	}
	return &Fault{Offset: offset, Reason: reason, Torn: torn && s.offset() >= s.trusted}
}

// unreadable judges bytes that make no sense. A crash can leave anything in the
// place of the last batch. With no batches to go by, only zeros are that.
func (s *scanner) unreadable(reason string) *Fault {
	start := s.offset()
	// A new increment's first write is an empty batch.
	if start == s.batchEnd || s.file.Size() == int64(headerSize) {
		return s.fault(!s.batchFollows(start), reason)
	}
	zeros := int64(bytes.IndexByte(s.reader.Buffered(), 0))
	return s.fault(zeros >= 0 && s.unwrittenFrom(start+zeros) && !s.batchFollows(start), reason)
}

func (s *scanner) rest(offset int64) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(s.file, offset, s.file.Size()-offset), 64<<10)
}

// unwrittenFrom reports whether only zeros and padding follow.
func (s *scanner) unwrittenFrom(offset int64) bool {
	for rest := s.rest(offset); ; offset++ {
		if c, err := rest.ReadByte(); err != nil || !holdsNothing(c, offset) {
			return errors.Is(err, io.EOF)
		}
	}
}

// batchFollows reports whether a sound header may stand anywhere after offset.
func (s *scanner) batchFollows(offset int64) bool {
	for rest := s.rest(offset); ; {
		_, err := rest.ReadSlice(headerPrefix[0])
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		_ = rest.UnreadByte()
		line, _ := rest.Peek(headerSize)
		if _, _, ok := parseHeader(line); ok {
			return true
		}
		_, _ = rest.Discard(1)
	}
}
