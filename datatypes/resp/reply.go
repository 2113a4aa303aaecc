// Package resp reads Redis requests and writes Redis replies.
package resp

// Reply receives the answer to one command as a stream of values. An aggregate
// header is followed by its elements, and a map's by a key and a value each.
//
// Handlers describe the RESP3 shape, and the implementation lowers it for a
// RESP2 receiver. No method keeps the bytes that it is given.
type Reply interface {
	// Protocol is 2 or 3, for the few commands whose shape differs between them.
	Protocol() int

	Status(text string)
	// Error takes the text with its code, such as "ERR syntax error".
	Error(text string)
	Int(n int64)
	Bulk(b []byte)
	BulkString(s string)
	// BulkInt is a bulk string that holds n in decimal.
	BulkInt(n int64)
	// Double is a bulk string in RESP2.
	Double(f float64)
	// Bool is 1 or 0 in RESP2.
	Bool(b bool)
	// BigNumber is a bulk string in RESP2.
	BigNumber(digits string)
	// Verbatim takes a three-letter format, and is a bulk string in RESP2.
	Verbatim(format, text string)
	// Null is the null bulk string in RESP2.
	Null()
	// NullArray is the null array in RESP2.
	NullArray()

	Array(n int)
	// Map is a flat array of 2n values in RESP2.
	Map(n int)
	// Set is an array in RESP2.
	Set(n int)
	// Push is an out-of-band message, and an array in RESP2.
	Push(n int)

	// Begin opens an aggregate whose length is not known yet. End closes the
	// innermost open one, given its number of elements (of pairs, for a map).
	Begin(kind Aggregate)
	End(n int)
}

// Aggregate is the kind of a value that holds others. It is its RESP3 type byte.
type Aggregate byte

// The aggregates that Reply.Begin opens.
const (
	Array Aggregate = '*'
	Map   Aggregate = '%'
	Set   Aggregate = '~'
)
