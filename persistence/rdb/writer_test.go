package rdb

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
)

func TestChecksumIsRedis(t *testing.T) {
	require.Equal(t, uint64(0xe9c6d914c4b8d9ca), checksum(0, []byte("123456789")))
}

func TestRecordsKeepTheirDetails(t *testing.T) {
	want := []Record{
		{Kind: KindAux, Key: []byte("aof-base"), Text: []byte("1")},
		{Kind: KindFunction, Text: []byte("source")},
		{DB: 3, Key: []byte("a"), Type: value.String, Value: str.Of([]byte("1")), ExpireAt: 77, Idle: 9},
		{DB: 0, Key: []byte{}, Type: value.String, Value: str.Of([]byte{}), HasFreq: true},
		{DB: 3, Key: []byte("b"), Type: value.String, Value: str.Of([]byte("-0")), Freq: 200, HasFreq: true},
	}
	file, _ := writeAll(t, want, true)
	got, err := readAll(file, Options{})
	require.NoError(t, err)
	for i := range got {
		got[i].Offset = 0
	}
	require.Equal(t, want, got)
}

func TestHeaderIsMendedWhenAKeyNeedsMore(t *testing.T) {
	records := smallKeys(value.Hash, 5000)
	file, version := writeAll(t, records, false)
	require.Equal(t, "REDIS0009", string(file[:9]))
	require.Equal(t, VersionBase, version)

	(*hash.Hash)(&records[4999].Value).SetDeadline([]byte("item:0"), 5)
	file, version = writeAll(t, records, false)
	require.Equal(t, "REDIS0012", string(file[:9]))
	require.Equal(t, VersionFieldExpiry, version)
	_, err := readAll(file, Options{})
	require.NoError(t, err)

	socket := NewWriter(io.Discard, VersionBase)
	require.NoError(t, socket.Keys(0, nil, VersionFieldExpiry))
	_, err = socket.Finish()
	require.ErrorContains(t, err, "needs RDB version 12")
}

func TestWriteErrorIsReturned(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	_, err := NewWriter(w, VersionBase).Finish()
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestReleasedEntriesKeepTheirOrder(t *testing.T) {
	s := stream.Stream{Edit: new(value.Edit)}
	g := s.CreateGroup([]byte("g"), stream.Position{})
	want := []stream.ID{{Ms: 3}, {Ms: 1}, {Ms: 2}}
	for _, id := range want {
		s.SetPending(g, stream.Pending{ID: id})
	}
	_, v, err := ReadDump(new(Encoder).AppendDump(nil, value.Stream, value.Value(s)), Options{})
	require.NoError(t, err)
	var got []stream.ID
	for p := range (*stream.Stream)(&v).Group([]byte("g")).PendingByIdle() {
		got = append(got, p.ID)
	}
	require.Equal(t, want, got)
}

func TestLongStreamNamesSurvive(t *testing.T) {
	for _, size := range []int{8 * maxNameSharing, 20 * maxNameSharing} {
		s, fields := stream.Stream{Edit: new(value.Edit)}, [][]byte{make([]byte, size), nil}
		for seq := range uint64(3000) {
			s.Add(stream.ID{Ms: 1, Seq: seq}, fields, stream.NodeSize{})
		}
		_, v, err := ReadDump(new(Encoder).AppendDump(nil, value.Stream, value.Value(s)), Options{})
		require.NoError(t, err)
		require.Equal(t, 3000, (*stream.Stream)(&v).Len())
	}
}

func TestPayloads(t *testing.T) {
	var e Encoder
	payload := e.AppendDump([]byte("before"), value.String, str.Of([]byte("text")))[len("before"):]
	kind, v, err := ReadDump(payload, Options{})
	require.NoError(t, err)
	require.Equal(t, value.String, kind)
	require.Equal(t, "text", string(v.Packed))

	for _, bad := range [][]byte{nil, payload[2:], appendFooter([]byte("\x00\x00"), 0, 15)} {
		_, _, err = ReadDump(bad, Options{})
		require.ErrorIs(t, err, ErrPayload)
	}
	for body, message := range map[string]string{"": "unexpected EOF", "\x02\x00": "without elements", "\x00\x00x": "follow the value"} {
		_, _, err = ReadDump(appendFooter([]byte(body), 0, VersionBase), Options{})
		require.ErrorContains(t, err, message)
	}

	want := [][]byte{[]byte("one"), []byte("two")}
	sources, err := ReadFunctionDump(e.AppendFunctionDump(nil, want), Options{})
	require.NoError(t, err)
	require.Equal(t, want, sources)
	_, err = ReadFunctionDump(payload, Options{})
	require.ErrorContains(t, err, "not a function")
}

func TestCompressionRoundTrip(t *testing.T) {
	r, table := rand.New(rand.NewPCG(1, 2)), new(lzfTable)
	for range 200 {
		var data []byte
		for size := r.IntN(20000); len(data) < size; {
			if from := r.IntN(len(data) + 1); r.IntN(8) == 0 {
				data = append(data, data[from:min(from+r.IntN(600), len(data))]...)
			}
			data = append(data, bytes.Repeat([]byte{byte(r.Uint32())}, 1+r.IntN(2)*r.IntN(12))...)
		}
		compressed := table.appendCompressed(nil, data)
		got, ok := appendDecompressed([]byte("x"), compressed, len(data))
		require.True(t, ok && slices.Equal(data, got[1:]))
		require.Less(t, len(compressed), len(data)/2+100)
	}
}

func TestPayloadDoesNotDependOnEarlierOnes(t *testing.T) {
	rng, reused := rand.New(rand.NewPCG(1, 2)), Encoder{Compress: true}
	for range 200 {
		text := make([]byte, 100)
		for i := range text {
			text[i] = "ab"[rng.IntN(2)]
		}
		fresh, v := Encoder{Compress: true}, value.Value{Packed: text}
		require.Equal(t, fresh.AppendDump(nil, value.String, v), reused.AppendDump(nil, value.String, v))
	}
}

func TestElementsOfAnySizeSurvive(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		s, l := set.Set{Edit: new(value.Edit)}, list.List{Edit: new(value.Edit)}
		for range 1 + rng.IntN(700)>>rng.IntN(8) {
			element := strconv.AppendInt(nil, int64(rng.Uint64())>>(63-rng.IntN(1+round%64)), 10)
			if round%2 == 0 && rng.IntN(2) == 0 {
				element = bytes.Repeat(element, 70)[:rng.IntN(70)]
			}
			s.Add(element)
			l.Push(list.Tail, element)
		}
		encoder := Encoder{Compress: round%3 == 0}
		_, v, err := ReadDump(encoder.AppendDump(nil, value.Set, value.Value(s)), Options{})
		require.NoError(t, err)
		require.Equal(t, slices.SortedFunc(s.All(), bytes.Compare), slices.SortedFunc((*set.Set)(&v).All(), bytes.Compare))
		_, v, err = ReadDump(encoder.AppendDump(nil, value.List, value.Value(l)), Options{})
		require.NoError(t, err)
		require.Equal(t, slices.Collect(l.Walk(list.Head, 0, 1000)), slices.Collect((*list.List)(&v).Walk(list.Head, 0, 1000)))
	}
}

func TestIntsetsKeepNumbersOfEveryWidth(t *testing.T) {
	for bits := range 64 {
		edge := int64(uint64(1)<<bits - 1)
		for _, numbers := range [][]int64{{edge}, {-edge - 1, edge}, {-edge/2*2 - 2, 0}, {-1, edge/2 + 1}} {
			s := set.Set{Edit: new(value.Edit)}
			for _, n := range numbers {
				s.Add(strconv.AppendInt(nil, n, 10))
			}
			payload := new(Encoder).AppendDump(nil, value.Set, value.Value(s))
			require.EqualValues(t, typeSetIntset, payload[0])
			_, got, err := ReadDump(payload, Options{})
			require.NoError(t, err)
			require.Equal(t, numbers, (*set.Set)(&got).AppendIntegers(nil))
		}
	}
}
