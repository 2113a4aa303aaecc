package resp

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimitBoundsTheMemoryOfEveryKindOfValue(t *testing.T) {
	const limit = 3 * maxDoubled
	text := strings.Repeat("v", 3_000_000)
	value := []byte(text)
	for name, write := range map[string]func(*Writer){
		"bulk":   func(w *Writer) { w.Bulk(value) },
		"string": func(w *Writer) { w.BulkString(text) },
		"status": func(w *Writer) { w.Status(text) },
		"error":  func(w *Writer) { w.Error(text) },
		"number": func(w *Writer) { w.BigNumber(text) },
		"small": func(w *Writer) {
			for range 100_000 {
				w.Array(2)
				w.Int(1 << 62)
				w.Null()
			}
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w := Writer{Limit: limit, RESP3: true}
		for range 60 {
			write(&w)
		}
		runtime.ReadMemStats(&after)
		assert.True(t, w.Overflowed(), name)
		assert.Less(t, int(after.TotalAlloc-before.TotalAlloc), limit+4*maxDoubled, name)
	}
}

func TestAReplyInPartsIsTheSameReply(t *testing.T) {
	value := bytes.Repeat([]byte("0123456789"), 300_001)
	for largeBuffers.Get() != nil { // One of these could hold it all.
	}
	whole, parted := Writer{RESP3: true}, Writer{RESP3: true, Limit: 1 << 30}
	for _, w := range []*Writer{&parted, &whole} {
		w.Status("first")
		for _, keep := range []bool{false, true, false} {
			start := w.Len()
			w.Begin(Array)
			for range 12 {
				w.Begin(Set)
				w.Bulk(value)
				w.Verbatim("txt", "short")
				w.End(2)
			}
			w.End(12)
			if !keep {
				w.Truncate(start)
			}
		}
		w.Verbatim("txt", string(value))
	}
	require.Equal(t, whole.Len(), parted.Len())
	parts, _ := parted.TakeParts()
	require.NotEmpty(t, parts)
	assert.True(t, bytes.Equal(whole.Buf, bytes.Join(append(parts, parted.Buf), nil)))
}
