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

var errStreamID = errors.New("ERR Invalid stream ID specified as stream command argument")

// maxStreamIDArg is the longest ID that Redis reads, leading zeros included.
const maxStreamIDArg = 127

// parseStreamID reads "ms-seq", or "ms" with missingSeq for its second part.
func parseStreamID(arg []byte, missingSeq uint64) (stream.ID, error) {
	msText, seqText, hasSeq := bytes.Cut(arg, []byte("-"))
	id := stream.ID{Seq: missingSeq}
	var ok bool
	if id.Ms, ok = parseStreamIDPart(msText); ok && hasSeq {
		id.Seq, ok = parseStreamIDPart(seqText)
	}
	if !ok || len(arg) > maxStreamIDArg {
		return stream.ID{}, errStreamID
	}
	return id, nil
}

// parseStreamIDPart allows leading space, a plus sign and zeros, as Redis does.
func parseStreamIDPart(text []byte) (uint64, bool) {
	if n, ok := number.ParseInt(text); ok {
		return uint64(n), n >= 0
	}
	text = bytes.TrimPrefix(bytes.TrimLeft(text, command.CSpace), []byte("+"))
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}

// appendStreamIDs reads a list of IDs.
func appendStreamIDs(ids []stream.ID, args [][]byte) ([]stream.ID, error) {
	for _, arg := range args {
		id, err := parseStreamID(arg, 0)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// usualStreamIDs is how many IDs a handler keeps on its stack.
const usualStreamIDs = 16

// parseStreamPlace is parseStreamID that also takes "-" and "+" for the two ends.
func parseStreamPlace(arg []byte, missingSeq uint64) (stream.ID, error) {
	switch string(arg) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseStreamID(arg, missingSeq)
}

// parseStreamBound reads one end of a range. After "(", it moves the ID inward.
func parseStreamBound(arg []byte, missingSeq uint64, inward func(stream.ID) (stream.ID, bool), refusal error) (stream.ID, error) {
	text, open := bytes.CutPrefix(arg, []byte("("))
	if !open {
		return parseStreamPlace(arg, missingSeq)
	}
	id, err := parseStreamID(text, missingSeq)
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

func parseStreamStart(arg []byte) (stream.ID, error) {
	return parseStreamBound(arg, 0, stream.ID.Next, errStreamStart)
}

// parseStreamRange returns the first and last IDs of a range.
func parseStreamRange(startArg, endArg []byte) (start, end stream.ID, err error) {
	if start, err = parseStreamStart(startArg); err == nil {
		end, err = parseStreamBound(endArg, math.MaxUint64, stream.ID.Prev, errStreamEnd)
	}
	return start, end, err
}

// streamIDBuffers spares replies an allocation: what an interface is given cannot be on the stack.
var streamIDBuffers = sync.Pool{New: func() any { return new([command.MaxStreamIDText]byte) }}

func replyStreamID(c *command.Call, id stream.ID) {
	buffer := streamIDBuffers.Get().(*[command.MaxStreamIDText]byte)
	c.Reply.Bulk(id.Append(buffer[:0]))
	streamIDBuffers.Put(buffer)
}
