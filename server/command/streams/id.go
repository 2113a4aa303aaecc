package streams

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"sync"

	"moonbase/datatypes/number"
	"moonbase/datatypes/stream"
	"moonbase/server/command"
)

var errInvalidID = errors.New("ERR Invalid stream ID specified as stream command argument")

// maxIDArg is the longest ID that Redis reads, leading zeros included.
const maxIDArg = 127

// parseID reads "ms-seq", or "ms" with missingSeq for its second part.
func parseID(arg []byte, missingSeq uint64) (stream.ID, error) {
	msText, seqText, hasSeq := bytes.Cut(arg, []byte("-"))
	id := stream.ID{Seq: missingSeq}
	var ok bool
	if id.Ms, ok = parseIDPart(msText); ok && hasSeq {
		id.Seq, ok = parseIDPart(seqText)
	}
	if !ok || len(arg) > maxIDArg {
		return stream.ID{}, errInvalidID
	}
	return id, nil
}

// parseIDPart allows leading space, a plus sign and zeros, as Redis does.
func parseIDPart(text []byte) (uint64, bool) {
	if n, ok := number.ParseInt(text); ok {
		return uint64(n), n >= 0
	}
	text = bytes.TrimPrefix(bytes.TrimLeft(text, command.CSpace), []byte("+"))
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}

// appendIDs reads a list of IDs.
func appendIDs(ids []stream.ID, args [][]byte) ([]stream.ID, error) {
	for _, arg := range args {
		id, err := parseID(arg, 0)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// usualIDs is how many IDs a handler keeps on its stack.
const usualIDs = 16

// parsePosition is parseID that also takes "-" and "+" for the two ends.
func parsePosition(arg []byte, missingSeq uint64) (stream.ID, error) {
	switch string(arg) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseID(arg, missingSeq)
}

// parseBound reads one end of a range. After "(", it moves the ID inward.
func parseBound(arg []byte, missingSeq uint64, inward func(stream.ID) (stream.ID, bool), refusal error) (stream.ID, error) {
	text, open := bytes.CutPrefix(arg, []byte("("))
	if !open {
		return parsePosition(arg, missingSeq)
	}
	id, err := parseID(text, missingSeq)
	if err != nil {
		return id, err
	}
	if id, ok := inward(id); ok {
		return id, nil
	}
	return id, refusal
}

var (
	errStreamStart = errors.New("ERR invalid start ID for the interval")
	errStreamEnd   = errors.New("ERR invalid end ID for the interval")
)

func parseStart(arg []byte) (stream.ID, error) {
	return parseBound(arg, 0, stream.ID.Next, errStreamStart)
}

// parseRange returns the first and last IDs of a range.
func parseRange(startArg, endArg []byte) (start, end stream.ID, err error) {
	if start, err = parseStart(startArg); err == nil {
		end, err = parseBound(endArg, math.MaxUint64, stream.ID.Prev, errStreamEnd)
	}
	return start, end, err
}

// idBuffers spares replies an allocation: what an interface is given cannot be on the stack.
// Measured: it saves about 9% of the CPU time of an XRANGE of 100 entries.
var idBuffers = sync.Pool{New: func() any { return new([command.MaxStreamIDText]byte) }}

func replyID(c *command.Call, id stream.ID) {
	buffer := idBuffers.Get().(*[command.MaxStreamIDText]byte)
	c.Reply.Bulk(id.Append(buffer[:0]))
	idBuffers.Put(buffer)
}
