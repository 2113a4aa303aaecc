package resp

import "slices"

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
	a := &r.ahead
	if a.next < len(a.requests) || r.scanned > 0 {
		return nil
	}
	a.requests, a.words, a.next = a.requests[:0], a.words[:0], 0
	for data := r.Buffered(); len(data) > 0 && data[0] == '*' && len(a.requests) < aheadRequests; {
		count, _, ok := length(data, 0)
		if !ok || count < 1 || count > int64(aheadWords-len(a.words)) {
			break
		}
		a.words = slices.Grow(a.words, int(count))
		used, own := len(a.words), r.args
		r.args = a.words[used:used]
		size, _ := r.multibulk(data)
		r.args, r.scanned = own, 0
		if size == 0 {
			break
		}
		a.words = a.words[:used+int(count)]
		a.sizes[len(a.requests)] = size
		a.requests = append(a.requests, slices.Clip(a.words[used:]))
		data = data[size:]
	}
	return a.requests
}
