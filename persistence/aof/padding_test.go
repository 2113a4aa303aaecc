package aof

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs/vfstest"
)

// paddedLog is an increment that is large enough to be padded.
type paddedLog struct {
	*Appender
	t       *testing.T
	fsys    *vfstest.FS
	written []string
}

func newPaddedLog(t *testing.T) *paddedLog {
	fsys := vfstest.New("/")
	file, err := fsys.OpenFile("/log", os.O_CREATE)
	require.NoError(t, err)
	l := &paddedLog{Appender: newAppender(file, 0, false), t: t, fsys: fsys}
	l.add("SET large " + strings.Repeat("x", smallestPaddedFile))
	return l
}

func (l *paddedLog) add(lines ...string) {
	require.NoError(l.t, l.Write(commands(lines...), true))
	require.NoError(l.t, l.Sync())
	require.NoError(l.t, l.Reserve())
	l.written = append(l.written, lines...)
}

func (l *paddedLog) content() []byte {
	info, err := l.fsys.Stat("/log")
	require.NoError(l.t, err)
	data := make([]byte, info.Size)
	_, err = l.file.ReadAt(data, 0)
	require.NoError(l.t, err)
	return data
}

func TestABatchThatIsTornOverPaddingIsDroppedWhole(t *testing.T) {
	const sector = 512
	l, random := newPaddedLog(t), rand.New(rand.NewPCG(1, 2))
	overwrites := 0
	for i := range 150 {
		before, acknowledged := l.content(), len(l.written)
		l.add("SET a "+strings.Repeat("#", 1+random.IntN(1500)), "SET b "+strings.Repeat("x", 1+random.IntN(1500)))
		after := l.content()
		if len(after) == len(before) {
			overwrites++
		}

		torn := slices.Concat(before, make([]byte, len(after)-len(before)))
		for start := 0; start < len(torn); start += sector {
			if random.IntN(3) > 0 {
				copy(torn[start:], after[start:min(start+sector, len(after))])
			}
		}
		applied, fault := read(t, torn)
		require.True(t, fault == nil || fault.Torn, "batch %d: %v", i, fault)
		require.True(t, slices.Equal(applied, l.written[:acknowledged]) || slices.Equal(applied, l.written), "batch %d", i)
	}
	require.InDelta(t, 147, overwrites, 2)
}

func TestPaddingIsWholeLinesWhereverABatchEnds(t *testing.T) {
	l := newPaddedLog(t)
	for range paddingLine {
		l.add("SET odd size!") // 67 bytes, so that batches end at each place in a line.
		data := l.content()
		require.Regexp(t, "^(#{1,64}\n)+$", string(data[l.Size():l.Size()+3*paddingLine-(l.Size()-paddingEnd-1)%paddingLine]))
		require.True(t, bytes.HasSuffix(data, []byte("#\n")))
	}

	applied, fault := read(t, slices.Concat(l.content(), commands("SET by redis"), batch("SET by moonbase")))
	require.Nil(t, fault)
	require.Equal(t, append(l.written, "SET by redis", "SET by moonbase"), applied)
}

func TestPaddingGoesWithTheSyncsThatNeedIt(t *testing.T) {
	for name, end := range map[string]func(*Appender) error{
		"a write with no sync": func(a *Appender) error { return a.Write(commands("DEL a"), false) },
		"the end of the log":   (*Appender).Finish,
	} {
		l := newPaddedLog(t)
		l.add("SET a 1")
		require.Greater(t, int64(len(l.content())), l.Size(), name)
		require.NoError(t, end(l.Appender), name)
		require.Len(t, l.content(), int(l.Size()), name)
	}
}

func TestPaddingInThePlaceOfABatchIsDamage(t *testing.T) {
	l := newPaddedLog(t)
	l.add("SET a 1")
	start, before := l.Size(), l.content()
	l.add("SET lost " + strings.Repeat("x", 2000))
	end := l.Size()
	l.add("SET b 2")
	for cut := start + 2; cut <= end; cut += 97 {
		_, fault := read(t, slices.Concat(before[:cut], l.content()[cut:]))
		require.True(t, fault != nil && !fault.Torn, "%d bytes: %v", cut-start, fault)
	}
}
