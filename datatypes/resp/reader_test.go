package resp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readAll(src io.Reader, limits Limits) (requests [][]string, err error) {
	r := Reader{Limits: limits}
	for {
		if _, whole := src.(*bytes.Reader); whole {
			r.ReadAhead()
		}
		args, err := r.Next()
		if args == nil && err == nil {
			err = r.Fill(src)
		}
		if errors.Is(err, io.EOF) {
			return requests, nil
		} else if err != nil {
			return requests, err
		}
		if args != nil {
			var words []string
			for _, arg := range args {
				words = append(words, string(arg))
			}
			requests = append(requests, words)
		}
	}
}

func TestReaderParses(t *testing.T) {
	big := strings.Repeat("x", 1<<20)
	for input, want := range map[string][][]string{
		"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$4\r\nPING\r\n":                             {{"GET", ""}, {"PING"}},
		"*0\r\n*-1\r\n\r\n  \nPING\n":                                                   {{"PING"}},
		`set "a b" 'c\'d' "\x41\n\q" e"f g" ""` + "\r\n":                                {{"set", "a b", "c'd", "A\nq", "ef g", ""}},
		"*2\r\n$1\r\na\r\n$1048576\r\n" + big + "\r\nb\n":                               {{"a", big}, {"b"}},
		strings.Repeat("*1\r\n$1\r\na\r\n*0\r\n*1\r\n$1\r\nb\r\n*1\r\n$1\r\nb\r\n", 99): slices.Repeat([][]string{{"a"}, {"b"}, {"b"}}, 99),
		"*2\r\n$1\r\na\r\n$5\r\nabc":                                                    nil,
	} {
		for _, src := range []io.Reader{bytes.NewReader([]byte(input)), iotest.OneByteReader(strings.NewReader(input))} {
			got, err := readAll(src, Limits{})
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
}

func TestReaderRefuses(t *testing.T) {
	long := strings.Repeat("1", 70_000)
	for input, want := range map[string]ProtocolError{
		"*x\r\n":                          "invalid multibulk length",
		"*01\r\n":                         "invalid multibulk length",
		"*2147483648\r\n":                 "invalid multibulk length",
		"*11\r\n":                         "invalid multibulk length",
		"*1\r\n$-2\r\n":                   "invalid bulk length",
		"*1\r\n$\r\n":                     "invalid bulk length",
		"*1\r\n$200001\r\n":               "invalid bulk length",
		"*1\r\n+OK\r\n":                   "expected '$', got '+'",
		"*1\r\n$1\r\nabc":                 "invalid CRLF in request",
		"set \"a\r\n":                     "unbalanced quotes in request",
		"set 'a'b\r\n":                    "unbalanced quotes in request",
		long:                              "too big inline request",
		"*" + long:                        "too big mbulk count string",
		"*1\r\n$" + long:                  "too big bulk count string",
		"*1\r\n$199999\r\n" + long + long: ErrRequestTooLarge,
	} {
		_, err := readAll(strings.NewReader(input), Limits{Bulk: 200_000, Args: 10, Request: 100_000})
		assert.Equal(t, want, err, "%.20q", input)
	}
}

func TestDeclaredLengthAllocatesNothing(t *testing.T) {
	var r Reader
	src := strings.NewReader("*2000000000\r\n$500000000\r\nabc")
	for r.Fill(src) == nil {
		args, err := r.Next()
		require.NoError(t, err)
		require.Nil(t, args)
	}
	assert.Equal(t, minBuffer, cap(r.buf))
	assert.Zero(t, cap(r.args))
}

func TestBufferShrinksAfterLargeRequest(t *testing.T) {
	var r Reader
	src := bytes.NewReader(AppendCommand(nil, make([]byte, 4<<20)))
	for r.Fill(src) == nil {
		_, err := r.Next()
		require.NoError(t, err)
	}
	assert.Equal(t, busyBuffer, cap(r.buf))
}

// However the bytes are split into reads, the requests are the same, and they
// survive being encoded again.
func FuzzReader(f *testing.F) {
	f.Add([]byte("*2\r\n$3\r\nGET\r\n$1\r\nk\r\nset \"a\\x41\" 'b'\r\n*1\r\n$-2\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		input = input[:min(len(input), maxLine)]
		whole, wholeErr := readAll(bytes.NewReader(input), Limits{})
		split, splitErr := readAll(iotest.OneByteReader(bytes.NewReader(input)), Limits{})
		require.Equal(t, whole, split)
		require.Equal(t, wholeErr, splitErr)

		var encoded []byte
		for _, words := range whole {
			var args [][]byte
			for _, word := range words {
				args = append(args, []byte(word))
			}
			encoded = AppendCommand(encoded, args...)
		}
		again, err := readAll(bytes.NewReader(encoded), Limits{})
		require.NoError(t, err)
		require.Equal(t, whole, again)
	})
}
