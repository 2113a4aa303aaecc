package resp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWriterLowersToRESP2(t *testing.T) {
	for resp3, want := range map[bool]string{
		false: "*4 $3 1.5 :1 $2 -7 *2 $2 12 $1 a *0 $-1 *-1 -ERR a  b ",
		true:  "%2 ,1.5 #t $2 -7 ~2 (12 =5 txt:a >0 _ _ -ERR a  b ",
	} {
		w := Writer{RESP3: resp3}
		w.Begin(Map)
		w.Double(1.5)
		w.Bool(true)
		w.BulkInt(-7)
		w.Begin(Set)
		w.BigNumber("12")
		w.Verbatim("txt", "a")
		w.End(2)
		w.End(2)
		w.Push(0)
		w.Null()
		w.NullArray()
		w.Error("ERR a\r\nb")
		assert.Equal(t, want, strings.ReplaceAll(string(w.Buf), "\r\n", " "))
	}
}

func TestWriterStopsGrowingPastItsLimit(t *testing.T) {
	w := Writer{Limit: 100}
	for range 1000 {
		w.BulkString("0123456789")
	}
	assert.True(t, w.Overflowed())
	assert.Less(t, len(w.Buf), 120)
}

func TestBulkOfAnyLengthFitsAnyRoom(t *testing.T) {
	for n := range 120 {
		for room := range n + 12 {
			w, text := Writer{Buf: make([]byte, 0, room)}, strings.Repeat("x", n)
			w.Bulk([]byte(text))
			assert.Equal(t, fmt.Sprintf("$%d\r\n%s\r\n", n, text), string(w.Buf))
		}
	}
}
