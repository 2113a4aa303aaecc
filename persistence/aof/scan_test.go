package aof

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
)

func commands(lines ...string) (data []byte) {
	for _, line := range lines {
		data = resp.AppendCommand(data, bytes.Fields([]byte(line))...)
	}
	return data
}

func batch(lines ...string) []byte {
	body := commands(lines...)
	return append(appendHeader(nil, body), body...)
}

// read returns the commands that a file gives, and where it stops.
func read(t *testing.T, data []byte) (applied []string, fault *Fault) {
	err := scan(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), 0, func(args [][]byte) error {
		applied = append(applied, string(bytes.Join(args, []byte(" "))))
		return nil
	})
	fault, ok := errors.AsType[*Fault](err)
	require.True(t, ok || err == nil, "%v", err)
	return applied, fault
}

var (
	long = "SET long " + strings.Repeat("x", 5000) // More than the first buffer holds.
	// Each list is one file, in pieces that each hold the same commands.
	ours   = [][]byte{batch("SET a 1"), batch("MULTI", "INCR a", long, "EXEC"), batch("DEL a")}
	theirs = [][]byte{commands("SET a 1"), commands("MULTI", "INCR a", long, "EXEC"), commands("DEL a")}
	pieces = [][]string{{"SET a 1"}, {"INCR a", long}, {"DEL a"}}
)

func TestEveryTruncationIsATornTail(t *testing.T) {
	for _, file := range [][][]byte{ours, theirs} {
		var whole []byte
		for i, piece := range file {
			for size := range len(piece) {
				applied, fault := read(t, slices.Concat(whole, piece[:size]))
				require.True(t, slices.Equal(slices.Concat(pieces[:i]...), applied), "piece %d, size %d", i, size)
				if size > 0 {
					require.True(t, fault.Torn)
					require.EqualValues(t, len(whole), fault.Offset)
				}
			}
			whole = append(whole, piece...)
		}
		applied, fault := read(t, slices.Concat(whole, []byte("#TS:1700000000\r\n"), make([]byte, 3000)))
		require.Equal(t, slices.Concat(pieces...), applied)
		require.True(t, fault.Torn)
	}
}

func TestEveryChangedByteBeforeTheTailIsDamage(t *testing.T) {
	file := slices.Concat(batch(), batch("SET a 1"), batch("MULTI", "INCR a", "INCR b", "EXEC"), batch())
	for i := headerSize; i < len(file)-headerSize; i++ { // The two empty batches hold nothing to lose.
		for _, c := range []byte{0, '#', '*', '\n', '9', file[i] ^ 1} {
			if c != file[i] {
				damaged := slices.Clone(file)
				damaged[i] = c
				_, fault := read(t, damaged)
				require.True(t, fault != nil && !fault.Torn && fault.Offset <= int64(i), "byte %d as %q: %v", i, c, fault)
			}
		}
	}
}

func TestDamageInRedisFiles(t *testing.T) {
	for _, bad := range []string{"garbage\r\n", "*2\r\n!3\r\n", "*0\r\n", "*-1\r\n", string(commands("EXEC")), "\x00\x00"} {
		applied, fault := read(t, slices.Concat(theirs[0], []byte(bad), theirs[2]))
		require.Equal(t, pieces[0], applied, bad)
		require.False(t, fault.Torn, bad)
		require.EqualValues(t, len(theirs[0]), fault.Offset, bad)
	}
}

func TestManifest(t *testing.T) {
	entries := []entry{{"my \"log\".1.base.rdb", kindBase, 1}, {"é.2.incr.aof", kindIncrement, 2}}
	parsed, err := parseManifest(formatManifest(entries))
	require.NoError(t, err)
	require.Equal(t, entries, parsed)

	parsed, err = parseManifest([]byte("\ufeff# note\r\n\r\nFILE a seq 3 type i startoffset 0"))
	require.NoError(t, err)
	require.Equal(t, []entry{{"a", kindIncrement, 3}}, parsed)

	for text, cause := range map[string]string{
		"":                       "no data file",
		"file ../a seq 1 type i": "is a path",
		"file a seq 1":           "unknown type",
		"file a seq x type i":    "expected",
		"file a seq 1 type b\nfile b seq 2 type b": "line 2: a second base",
		"file a seq 2 type i\nfile b seq 1 type i": "out of order",
	} {
		_, err := parseManifest([]byte(text))
		require.ErrorContains(t, err, cause)
	}
}

// FuzzScan checks that a file that is cut at its fault gives the same commands.
func FuzzScan(f *testing.F) {
	f.Add(slices.Concat(ours[0], theirs[2], commands("MULTI", "INCR a", "EXEC"), ours[2]))
	f.Add([]byte("#TS:1\r\n*1\r\n$999999999999\r\n"))
	f.Add([]byte("*2147483647\r\n$1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		applied, fault := read(t, data)
		if fault != nil && fault.Torn {
			again, fault := read(t, data[:fault.Offset])
			require.Nil(t, fault)
			require.Equal(t, applied, again)
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte("file \"a b\" seq 1 type b\nfile c seq 1 type i\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if entries, err := parseManifest(text); err == nil {
			again, err := parseManifest(formatManifest(entries))
			require.NoError(t, err)
			require.Equal(t, entries, again)
		}
	})
}
