package resp

import (
	"encoding/binary"
	"math"
)

// The most that one call of ReadAhead parses.
const (
	aheadRequests = 16
	aheadWords    = 256
)

// ahead holds requests that are parsed, but that Next has yet to return.
type ahead struct {
	requests [][][]byte
	sizes    [aheadRequests]int
	words    [][]byte // What requests are slices of.
	next     int
}

// ReadAhead parses some of a pipeline early, and returns the requests that Next
// will give. It returns nothing until Next has given them all. It stops short of
// anything unusual, so Next behaves the same with it as without.
func (r *Reader) ReadAhead() [][][]byte {
	if a := &r.ahead; a.next < len(a.requests) || r.scanned > 0 || r.start == len(r.buf) {
		return nil
	}
	return r.ahead.parse(r.Buffered(), orNoLimit(r.Limits.Args), orNoLimit(r.Limits.Bulk))
}

func orNoLimit(limit int64) int {
	if limit <= 0 {
		return math.MaxInt
	}
	return int(limit)
}

func (a *ahead) parse(data []byte, mostWords, longest int) [][][]byte {
	a.requests, a.next = a.requests[:0], 0
	for used := 0; len(a.requests) < aheadRequests; {
		count, start := usualLength(data, '*')
		if start == 0 || count < 1 || count > min(mostWords, aheadWords-used) {
			break
		}
		if used+count > len(a.words) {
			a.words = make([][]byte, min(2*(used+count), aheadWords))
		}
		words := a.words[used : used+count : used+count]
		size := usualWords(words, data[start:], longest)
		if size == 0 {
			break
		}
		a.sizes[len(a.requests)], a.requests = start+size, append(a.requests, words)
		data, used = data[start+size:], used+count
	}
	return a.requests
}

// usualWords fills words from data and returns how much of it they take, or 0.
func usualWords(words [][]byte, data []byte, longest int) int {
	rest := data
	for i := range words {
		size, start := usualLength(rest, '$')
		end := start + size
		if start == 0 || size > longest || end+2 > len(rest) || binary.LittleEndian.Uint16(rest[end:]) != crlf {
			return 0
		}
		words[i], rest = rest[start:end:end], rest[end+2:]
	}
	return len(data) - len(rest)
}

const crlf = '\r' | '\n'<<8

// usualLength reads the line that data starts with, if that is kind and a number
// of up to four digits. Otherwise size, the line's own, is 0.
func usualLength(data []byte, kind byte) (n, size int) {
	if len(data) < 6 || data[0] != kind || data[1]-'0' > 9 {
		return 0, 0
	}
	n = int(data[1] - '0')
	if binary.LittleEndian.Uint16(data[2:]) == crlf {
		return n, 4
	}
	for i := 2; i < 5 && i+3 <= len(data) && data[i]-'0' <= 9 && n > 0; i++ {
		if n = n*10 + int(data[i]-'0'); binary.LittleEndian.Uint16(data[i+1:]) == crlf {
			return n, i + 3
		}
	}
	return 0, 0
}
