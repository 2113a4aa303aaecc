package aof

import "bytes"

// A sync that must also store a file's new length takes nearly twice as long as
// one that only overwrites. So a log that is synced after each batch is written a
// little ahead with padding: lines of nothing but '#', which Redis skips as
// annotations. Closing the log cuts them off. Measured: it saves a quarter of the time of a
// SET from 10 clients under appendfsync always.
//
// Padding is the same at each offset, whatever it follows, and its lines never end
// with a sector. So no part of a torn batch can pass for it.
const (
	paddingLine = 64
	paddingEnd  = 31 // The offset of a line feed, modulo paddingLine.

	// paddingStep is how much is added at a time.
	paddingStep = 128 << 10
	// Larger batches gain too little, and smaller files are too quiet, to be written twice.
	largestPaddedBatch = paddingStep / 8
	smallestPaddedFile = 4 * paddingStep
)

// appendPadding appends at least size bytes of padding that starts at offset.
func appendPadding(dst []byte, offset, size int64) []byte {
	dst = append(dst, '#') // Redis takes no empty line.
	for at := offset + 1; ; at++ {
		if at%paddingLine != paddingEnd {
			dst = append(dst, '#')
		} else if dst = append(dst, '\n'); at+1-offset >= size {
			return dst
		}
	}
}

// isPadding reports whether a line, without its line feed, is padding at offset.
func isPadding(line []byte, offset int64) bool {
	return len(bytes.TrimLeft(line, "#")) == 0 && (offset+int64(len(line)))%paddingLine == paddingEnd
}

// holdsNothing reports whether c may lie at offset where no batch has been written yet.
func holdsNothing(c byte, offset int64) bool {
	return c == 0 || c == '#' || c == '\n' && offset%paddingLine == paddingEnd
}
