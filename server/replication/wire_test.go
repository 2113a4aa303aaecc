package replication

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func FuzzPayloadEndsAtItsMark(f *testing.F) {
	mark := strings.Repeat("ab", idLength/2-1) + "cd"
	f.Add("", "", uint8(0))
	f.Add(strings.Repeat("ab", 100)+mark[:39], "*1\r\n", uint8(7))
	f.Fuzz(func(t *testing.T, payload, rest string, size uint8) {
		if _, _, err := openPayload(bufio.NewReader(strings.NewReader(payload))); err == nil {
			require.Contains(t, payload, "$")
		}
		payload = (payload + mark)[:strings.Index(payload+mark, mark)]
		src := bufio.NewReaderSize(iotest.HalfReader(strings.NewReader("$EOF:"+mark+"\r\n"+payload+mark+rest)), 64+int(size))
		reader, _, err := openPayload(src)
		require.NoError(t, err)
		require.NoError(t, iotest.TestReader(reader, []byte(payload)))
		left, err := io.ReadAll(src)
		require.NoError(t, err)
		require.Equal(t, rest, string(left))
	})
}

func TestBacklogServesAnyOffsetThatItKeeps(t *testing.T) {
	const start, size = 1000, 3 * chunkSize
	source := rand.NewChaCha8([32]byte{})
	random, b := rand.New(source), backlog{size: size}
	b.start(start)
	drain := func(c *cursor) (all []byte) {
		for data := c.read(); len(data) > 0; data = c.read() {
			all = append(all, data...)
		}
		return all
	}
	oldest, _ := b.seek(start)
	var stream []byte
	for range 100 {
		data := make([]byte, []int{1, 100, chunkSize - len(b.tail.data), 2*chunkSize + 1}[random.IntN(4)])
		_, _ = source.Read(data)
		b.append(data)
		stream = append(stream, data...)

		back := random.IntN(min(len(stream), size) + 1)
		c, ok := b.seek(b.end - int64(back))
		require.True(t, ok)
		require.True(t, bytes.Equal(stream[len(stream)-back:], drain(&c)))
		for _, outside := range []int64{b.end + 1, b.end - size - 2*chunkSize - 1} {
			_, ok = b.seek(outside)
			require.False(t, ok)
		}
	}
	require.True(t, bytes.Equal(stream, drain(&oldest)), "a cursor keeps what it has yet to read")
}
