package raftlog

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Stamp is what a new leader must go on from.
type Stamp struct {
	// Clock is the shard's time, in Unix microseconds.
	Clock int64
	// LastID is no less than any number that redis.next_id has returned.
	LastID int64
}

// Write is the content of an ordinary entry.
type Write struct {
	Stamp
	// Users, unless empty, take the place of all ACL users.
	Users []byte
	// Commands are whole transactions, and start with a SELECT.
	Commands []byte
}

const writeHeaderSize = 8 + 8 + 4

// Encode returns w as the data of an entry.
func (w Write) Encode() []byte {
	data := make([]byte, 0, writeHeaderSize+len(w.Users)+len(w.Commands))
	data = binary.BigEndian.AppendUint64(data, uint64(w.Clock))
	data = binary.BigEndian.AppendUint64(data, uint64(w.LastID))
	data = binary.BigEndian.AppendUint32(data, uint32(len(w.Users)))
	return append(append(data, w.Users...), w.Commands...)
}

var errMalformed = errors.New("malformed Raft entry")

// WriteOf returns the content of an entry, which is the zero Write for a change of
// members and for a term's first entry. The result shares the entry's memory.
func WriteOf(e *pb.Entry) (Write, error) {
	data := e.GetData()
	if e.GetType() != pb.EntryNormal || len(data) == 0 {
		return Write{}, nil
	}
	if len(data) < writeHeaderSize || int64(binary.BigEndian.Uint32(data[16:])) > int64(len(data)-writeHeaderSize) {
		return Write{}, errMalformed
	}
	end := writeHeaderSize + int(binary.BigEndian.Uint32(data[16:]))
	stamp := Stamp{int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint64(data[8:]))}
	return Write{stamp, data[writeHeaderSize:end], data[end:]}, nil
}

// NewChange returns a change of one member that leaves the shard with the members after.
func NewChange(kind pb.ConfChangeType, member ID, after Membership) *pb.ConfChange {
	context, _ := json.Marshal(after) // It has only plain fields.
	return &pb.ConfChange{Type: kind.Enum(), NodeId: new(member.Raft()), Context: context}
}

// ChangeOf is the inverse of NewChange, for an entry of the type EntryConfChange.
func ChangeOf(e *pb.Entry) (change *pb.ConfChange, after Membership, err error) {
	change = new(pb.ConfChange)
	if proto.Unmarshal(e.GetData(), change) != nil || json.Unmarshal(change.GetContext(), &after) != nil || !after.valid() {
		return nil, after, errMalformed
	}
	return change, after, nil
}

// CheckEntry returns an error unless e is an entry that a leader could have made.
func CheckEntry(e *pb.Entry) (err error) {
	switch e.GetType() {
	case pb.EntryNormal:
		_, err = WriteOf(e)
	case pb.EntryConfChange:
		_, _, err = ChangeOf(e)
	default:
		err = errMalformed
	}
	return err
}

// In a file, an entry is the line
//
//	#RAFT:kind index term commit clock last-id length
//
// then any lines that start with "#+", and then length bytes of commands. The "#+"
// lines hold the users or the change of members, in base64. To Redis and to a
// standalone server, all these lines are annotations.
const (
	linePrefix = "#RAFT:"
	notePrefix = "#+"
	// notePart keeps a line well within what Redis takes for an annotation.
	notePart = 600

	kindWrite   = 'w'
	kindEmpty   = 'e'
	kindMembers = 'm'
	// kindCommit is no entry. It records only the commit index.
	kindCommit = 'c'
)

func appendLine(dst []byte, kind byte, numbers ...int64) []byte {
	dst = append(append(dst, linePrefix...), kind)
	for _, n := range numbers {
		dst = strconv.AppendInt(append(dst, ' '), n, 10)
	}
	return append(dst, "\r\n"...)
}

// appendBatch encodes entries that have passed CheckEntry or, if there are none, commit alone.
func appendBatch(dst []byte, entries []*pb.Entry, commit uint64) []byte {
	if len(entries) == 0 {
		return appendLine(dst, kindCommit, 0, 0, int64(commit), 0, 0, 0)
	}
	for _, e := range entries {
		w, _ := WriteOf(e)
		kind, note := byte(kindWrite), w.Users
		if e.GetType() == pb.EntryConfChange {
			kind, note = kindMembers, e.GetData()
		} else if len(e.GetData()) == 0 {
			kind = kindEmpty
		}
		index := e.GetIndex()
		dst = appendLine(dst, kind, int64(index), int64(e.GetTerm()), int64(min(commit, index)), w.Clock, w.LastID, int64(len(w.Commands)))
		for part := range slices.Chunk(note, notePart) {
			dst = append(base64.StdEncoding.AppendEncode(append(dst, notePrefix...), part), "\r\n"...)
		}
		dst = append(dst, w.Commands...)
	}
	return dst
}

// parseBatch is the inverse of appendBatch. The entries share no memory with batch.
func parseBatch(batch []byte) (entries []*pb.Entry, commit uint64, err error) {
	for len(batch) > 0 {
		line, rest, _ := bytes.Cut(batch, []byte("\r\n"))
		kind, numbers, ok := parseLine(line)
		if !ok {
			return nil, 0, fmt.Errorf("%.40q does not start a Raft entry", line)
		}
		var note []byte
		for bytes.HasPrefix(rest, []byte(notePrefix)) {
			line, rest, _ = bytes.Cut(rest[len(notePrefix):], []byte("\r\n"))
			if note, err = base64.StdEncoding.AppendDecode(note, line); err != nil {
				return nil, 0, errMalformed
			}
		}
		length := numbers[5]
		if length < 0 || length > int64(len(rest)) || min(numbers[0], numbers[1], numbers[2]) < 0 {
			return nil, 0, errMalformed
		}
		commit, batch = max(commit, uint64(numbers[2])), rest[length:]
		e := &pb.Entry{Index: new(uint64(numbers[0])), Term: new(uint64(numbers[1]))}
		switch kind {
		case kindCommit:
			continue
		case kindWrite:
			e.Data = Write{Stamp{numbers[3], numbers[4]}, note, rest[:length]}.Encode()
		case kindMembers:
			e.Type, e.Data = pb.EntryConfChange.Enum(), note
		case kindEmpty:
		default:
			return nil, 0, errMalformed
		}
		if err := CheckEntry(e); err != nil {
			return nil, 0, err
		}
		entries = append(entries, e)
	}
	return entries, commit, nil
}

func parseLine(line []byte) (kind byte, numbers [6]int64, ok bool) {
	line, ok = bytes.CutPrefix(line, []byte(linePrefix))
	words := bytes.SplitN(line, []byte(" "), 1+len(numbers))
	if !ok || len(words) != 1+len(numbers) || len(words[0]) != 1 {
		return 0, numbers, false
	}
	for i, word := range words[1:] {
		var err error
		if numbers[i], err = strconv.ParseInt(string(word), 10, 64); err != nil {
			return 0, numbers, false
		}
	}
	return words[0][0], numbers, true
}
