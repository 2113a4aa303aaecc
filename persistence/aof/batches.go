package aof

import "io"

// Batches reads an increment that holds nothing but batches, from the one at start.
// visit gets the offset and content of each that is not empty; the content holds only
// during the call. An error is a *Fault, or one of reading or of visit.
func Batches(file *io.SectionReader, start int64, visit func(offset int64, batch []byte) error) error {
	s := newScanner(file, start, nil)
	s.batchEnd = start
	for s.need(1) {
		offset := s.offset()
		var err error
		if s.reader.Buffered()[0] == '#' {
			err = s.annotation()
		} else {
			err = s.unreadable("expected a batch")
		}
		if s.ioErr != nil {
			break
		}
		if size := int(s.trusted - s.offset()); err == nil && size > 0 {
			err = visit(offset, s.reader.Buffered()[:size])
			s.reader.Skip(size)
		}
		if err != nil {
			return err
		}
	}
	return s.ioErr
}
