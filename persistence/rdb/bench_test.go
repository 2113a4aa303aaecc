package rdb

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// BenchmarkCollections encodes and loads collections of 200,000 elements in all.
func BenchmarkCollections(b *testing.B) {
	text := func(format string, i int) []byte { return fmt.Appendf(nil, format, i) }
	push := func(v *value.Value, i int) { (*list.List)(v).Push(list.Tail, text("element:%d", i)) }
	for _, kind := range []struct {
		name string
		t    value.Type
		size int
		add  func(v *value.Value, i int)
	}{
		{"short lists", value.List, 20, push},
		{"long lists", value.List, 1e5, push},
		{"integer sets", value.Set, 100, func(v *value.Value, _ int) { (*set.Set)(v).Add(text("%d", rand.IntN(1e7))) }},
		{"sorted sets", value.ZSet, 20, func(v *value.Value, i int) { (*zset.ZSet)(v).Set(text("member:%d", i), float64(rand.IntN(20))) }},
		{"hashes", value.Hash, 20, func(v *value.Value, i int) { (*hash.Hash)(v).Set(text("field:%d", i), text("%d", i)) }},
		{"streams", value.Stream, 1e5, func(v *value.Value, i int) {
			(*stream.Stream)(v).Add(stream.ID{Ms: uint64(1 + i)}, [][]byte{[]byte("field"), text("%d", i)}, stream.NodeSize{Entries: 100})
		}},
	} {
		record := Record{Key: []byte("key"), Type: kind.t, Value: value.Value{Edit: new(value.Edit)}}
		for i := range kind.size {
			kind.add(&record.Value, i)
		}
		var encoder Encoder
		var keys []byte
		encode := func() (needs Version) {
			keys = keys[:0]
			for range 2e5 / kind.size {
				keys, needs = encoder.AppendKey(keys, &record)
			}
			return needs
		}
		b.Run("encode "+kind.name, func(b *testing.B) {
			for b.Loop() {
				encode()
			}
		})
		b.Run("load "+kind.name, func(b *testing.B) {
			var file bytes.Buffer
			w, needs := NewWriter(&file, VersionFieldExpiry), encode()
			require.NoError(b, w.Keys(0, keys, needs))
			_, err := w.Finish()
			require.NoError(b, err)
			for b.Loop() {
				r := NewReader(bufio.NewReaderSize(bytes.NewReader(file.Bytes()), 1<<20), Options{Size: int64(file.Len())})
				require.NoError(b, r.Each(func([]Record) error { return nil }))
			}
		})
	}
}
