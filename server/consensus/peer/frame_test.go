package peer

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

func message(size int) *pb.Message {
	return &pb.Message{Type: pb.MsgApp.Enum(), Entries: []*pb.Entry{{Data: bytes.Repeat([]byte("x"), size)}}}
}

func TestMessagesAndFilesOfAnySizeArrive(t *testing.T) {
	for _, size := range []int{1, 64 << 10, 3 << 20} {
		m, now := message(size), Time{123, 4}
		stream := bytes.NewBuffer(AppendMessage(nil, m, now))
		require.NoError(t, writeFile(stream, bytes.NewReader(m.GetEntries()[0].GetData())))
		whole := stream.Bytes()

		r := NewReader(bytes.NewReader(whole))
		got, sent, err := r.Next()
		require.NoError(t, err)
		require.True(t, proto.Equal(m, got) && sent == now)
		file, err := io.ReadAll(r.File())
		require.NoError(t, err)
		require.Len(t, file, size)

		r = NewReader(bytes.NewReader(whole[:len(whole)-headerSize]))
		_, _, _ = r.Next()
		_, err = io.ReadAll(r.File())
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

func TestDamagedAndOversizedMessagesAreRefused(t *testing.T) {
	frame := AppendMessage(nil, message(10), Time{})
	for i := range frame {
		damaged := slices.Clone(frame)
		damaged[i] ^= 0x10
		_, _, err := NewReader(bytes.NewReader(damaged)).Next()
		require.ErrorIs(t, err, ErrBadFrame)
	}
	binary.BigEndian.PutUint32(frame, MaxFrame+1)
	binary.BigEndian.PutUint32(frame[24:], checksum(frame[:24]))
	_, _, err := NewReader(bytes.NewReader(frame)).Next()
	require.ErrorContains(t, err, "the limit is")
}

func FuzzReader(f *testing.F) {
	f.Add(AppendMessage(nil, message(10), Time{1, 2}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		sealed := append(make([]byte, headerSize), stream[min(headerSize, len(stream)):]...)
		seal(sealed, Time{})
		for _, input := range [][]byte{stream, sealed} {
			if m, now, err := NewReader(bytes.NewReader(input)).Next(); err == nil {
				again, _, err := NewReader(bytes.NewReader(AppendMessage(nil, m, now))).Next()
				require.NoError(t, err)
				require.True(t, proto.Equal(m, again))
			}
		}
	})
}
