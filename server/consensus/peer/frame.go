// Package peer carries messages between the members of a shard, over the client port.
//
// A connection starts as any client's does, with AUTH and one command. Once that is
// answered, the caller sends frames with checksums, and the receiver only signs of life.
package peer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// MaxFrame is the most bytes in one message.
const MaxFrame = 3 << 29

// ErrBadFrame is wrapped by the errors of a message that is damaged or too large.
var ErrBadFrame = errors.New("bad message")

// Time is the sender's reading of the shard's clock, which every frame carries.
type Time struct {
	// Micros is in Unix microseconds.
	Micros int64
	// Term is that of the leader whose clock it is, or 0 for a mere wall clock.
	Term uint64
}

// A frame's header is the content's length (4 bytes) and CRC-32C (4), a Time (16),
// and the CRC-32C of those (4). So a damaged length is noticed before it is used.
const headerSize = 28

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// seal fills in the header of a frame whose content is in place.
func seal(frame []byte, now Time) {
	content := frame[headerSize:]
	binary.BigEndian.PutUint32(frame, uint32(len(content)))
	binary.BigEndian.PutUint32(frame[4:], checksum(content))
	binary.BigEndian.PutUint64(frame[8:], uint64(now.Micros))
	binary.BigEndian.PutUint64(frame[16:], now.Term)
	binary.BigEndian.PutUint32(frame[24:], checksum(frame[:24]))
}

// AppendMessage appends m as a frame.
func AppendMessage(dst []byte, m *pb.Message, now Time) []byte {
	start := len(dst)
	dst, _ = proto.MarshalOptions{}.MarshalAppend(append(dst, make([]byte, headerSize)...), m) // It has no required field.
	seal(dst[start:], now)
	return dst
}

// Reader reads frames.
type Reader struct {
	src *bufio.Reader
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader { return &Reader{bufio.NewReaderSize(src, 64<<10)} }

// frame returns content that holds until the next call.
func (r *Reader) frame() (content []byte, sent Time, err error) {
	header, err := r.src.Peek(headerSize)
	if err != nil {
		return nil, sent, err
	}
	length, sum := int64(binary.BigEndian.Uint32(header)), binary.BigEndian.Uint32(header[4:])
	sent = Time{int64(binary.BigEndian.Uint64(header[8:])), binary.BigEndian.Uint64(header[16:])}
	if checksum(header[:24]) != binary.BigEndian.Uint32(header[24:]) {
		return nil, sent, fmt.Errorf("%w: its header does not match its checksum", ErrBadFrame)
	}
	if length > MaxFrame {
		return nil, sent, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrBadFrame, length, MaxFrame)
	}
	_, _ = r.src.Discard(headerSize) // They are buffered.
	if length <= int64(r.src.Size()) {
		content, err = r.src.Peek(int(length))
		_, _ = r.src.Discard(len(content))
	} else { // Memory follows the bytes that arrive, not the declared length.
		large := bytes.NewBuffer(make([]byte, 0, min(length, 2<<20)+bytes.MinRead))
		_, err = io.CopyN(large, r.src, length)
		content = large.Bytes()
	}
	if err == nil && checksum(content) != sum {
		err = fmt.Errorf("%w: it does not match its checksum", ErrBadFrame)
	}
	return content, sent, err
}

// Next returns the next message.
func (r *Reader) Next() (*pb.Message, Time, error) {
	content, sent, err := r.frame()
	if err != nil {
		return nil, sent, err
	}
	m := new(pb.Message)
	if err := proto.Unmarshal(content, m); err != nil {
		return nil, sent, fmt.Errorf("%w: %w", ErrBadFrame, err)
	}
	return m, sent, nil
}

// writeFile sends src as frames, and then an empty one.
func writeFile(dst io.Writer, src io.Reader) error {
	frame := make([]byte, headerSize+64<<10)
	for {
		n, err := io.ReadFull(src, frame[headerSize:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		seal(frame[:headerSize+n], Time{})
		if _, err := dst.Write(frame[:headerSize+n]); err != nil || n == 0 {
			return err
		}
	}
}

// File returns the file that follows a message which was sent with SendFile.
func (r *Reader) File() io.Reader { return &fileReader{frames: r} }

type fileReader struct {
	frames *Reader
	unread []byte
	err    error
}

func (f *fileReader) Read(b []byte) (int, error) {
	if len(f.unread) == 0 && f.err == nil {
		switch f.unread, _, f.err = f.frames.frame(); {
		case errors.Is(f.err, io.EOF):
			f.err = io.ErrUnexpectedEOF
		case f.err == nil && len(f.unread) == 0:
			f.err = io.EOF
		}
	}
	if f.err != nil {
		return 0, f.err
	}
	n := copy(b, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}
