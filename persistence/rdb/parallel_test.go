package rdb

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

// A buffer of 16 bytes holds hardly a key, so that reader skims none.
func TestGoroutinesReadWhatOneDoes(t *testing.T) {
	files := fixtures(t)
	for kind := value.String; kind <= value.Hash; kind++ {
		files[kind.String()], _ = writeAll(t, smallKeys(kind, 2*batchRecords+1), true)
	}
	for name, file := range files {
		read := func(buffer, goroutines int) (facts, []int64) {
			var mu sync.Mutex
			var offsets []int64
			found := facts{}
			apply := func(records []Record) error {
				mu.Lock()
				defer mu.Unlock()
				for _, r := range records {
					found.addRecord(r)
					offsets = append(offsets, r.Offset)
				}
				return nil
			}
			r := NewReader(bufio.NewReaderSize(bytes.NewReader(file), buffer), Options{})
			require.NoError(t, r.Each(slices.Repeat([]func([]Record) error{apply}, goroutines)...))
			slices.Sort(offsets)
			return found, offsets
		}
		want, wantOffsets := read(16, 1)
		got, gotOffsets := read(8<<10, 3)
		require.Equal(t, want, got, name)
		require.Equal(t, wantOffsets, gotOffsets, name)
	}
}

func TestADuplicateIsNoticedInEveryForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		var e Encoder
		encoding := []byte{typeSet, typeHash, typeZSet}[random.IntN(3)]
		size := 1 + random.IntN(1<<random.IntN(11))
		integers := random.IntN(2 * size)
		var members [][]byte
		for i := range size {
			if i < integers {
				members = append(members, fmt.Append(nil, i*i))
			} else {
				members = append(members, fmt.Append(nil, "m", i))
			}
		}
		fileWith := func(members [][]byte) []byte {
			body := appendLength([]byte{encoding, 1, 'k'}, len(members))
			for _, member := range members {
				if body = e.appendString(body, member); encoding == typeHash {
					body = e.appendString(body, nil)
				} else if encoding == typeZSet {
					body = appendInt64(body, random.Int64N(9))
				}
			}
			return fileOf(string(body))
		}
		_, err := readAll(fileWith(members), Options{})
		require.NoError(t, err)
		again := members[random.IntN(size)]
		_, err = readAll(fileWith(append(members, again)), Options{})
		require.ErrorContains(t, err, fmt.Sprintf("%q occurs twice", again))
	}
}
