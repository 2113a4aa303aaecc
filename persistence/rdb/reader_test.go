package rdb

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// fixtures returns snapshots that real servers wrote. Beside each stand the facts
// that the server's own replies gave.
func fixtures(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("testdata/*.rdb")
	require.NotEmpty(t, paths)
	files := map[string][]byte{}
	for _, path := range paths {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		files[strings.TrimSuffix(path, ".rdb")] = file
	}
	return files
}

func TestFixturesReadAndSurviveRewriting(t *testing.T) {
	for name, file := range fixtures(t) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			text, err := os.ReadFile(name + ".json")
			require.NoError(t, err)
			var want facts
			require.NoError(t, json.Unmarshal(text, &want))
			records, err := readAll(file, Options{Size: int64(len(file))})
			require.NoError(t, err)
			requireFacts(t, want, factsOf(records))
			requireRoundTrip(t, records)
		})
	}
}

func requireRoundTrip(t *testing.T, records []Record) {
	for _, compress := range []bool{false, true} {
		file, _ := writeAll(t, records, compress)
		again, err := readAll(file, Options{})
		require.NoError(t, err)
		require.Equal(t, factsOf(records), factsOf(again))
	}
}

func TestReaderStopsAtTheEnd(t *testing.T) {
	const tail = "*1\r\n$4\r\nPING\r\n"
	for _, file := range fixtures(t) {
		for _, src := range []*bufio.Reader{
			bufio.NewReaderSize(strings.NewReader(string(file)+tail), 1<<16),
			bufio.NewReaderSize(iotest.OneByteReader(strings.NewReader(string(file)+tail)), 16),
		} {
			require.True(t, HasHeader(src))
			r := NewReader(src, Options{})
			require.NoError(t, r.Each(func([]Record) error { return nil }))
			require.EqualValues(t, len(file), r.Offset())
			require.False(t, HasHeader(src))
			rest, _ := io.ReadAll(src)
			require.Equal(t, tail, string(rest))
		}
	}
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	file := fixtures(t)["testdata/redis-8.8.0"]
	for at := 0; at < len(file); at += 11 {
		_, err := readAll(file[:at], Options{})
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "cut at %d", at)
		flipped := bytes.Clone(file)
		flipped[at] ^= 1 << (at % 8)
		_, err = readAll(flipped, Options{})
		require.Error(t, err, "flip at %d", at)
	}
}

// fileOf returns a file without a checksum.
func fileOf(body string) []byte {
	return []byte("REDIS0014" + body + "\xff\x00\x00\x00\x00\x00\x00\x00\x00")
}

// packedOf returns a listpack of integers and strings, as a string of the format.
func packedOf(items ...any) string {
	var b listpackBuilder
	for _, item := range items {
		if n, ok := item.(int); ok {
			b.int(int64(n))
		} else {
			b.string([]byte(item.(string)))
		}
	}
	return string(new(Encoder).appendString(nil, appendListpack(nil, new(listpackBuilder), &b)))
}

func TestDamageIsNamed(t *testing.T) {
	const (
		id      = "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00"
		time    = "\x01\x00\x00\x00\x00\x00\x00\x00"
		huge    = "\x80\x3f\xff\xff\xff"
		oneNode = "\x0f\x01k\x01\x10" + id
		group   = "\x0f\x01k\x00\x00\x00\x00\x01\x01g\x00\x00"
	)
	for body, message := range map[string]string{
		"\x02\x01k\x02\x01a\x01a":                            `RDB offset 17, key "k": "a" occurs twice`,
		"\x10\x01k" + packedOf(1, "a", "1", "b"):             `"1" occurs twice`,
		"\x11\x01k" + packedOf("a", 1, "a", 2):               `"a" occurs twice`,
		"\x10\x01k" + packedOf("a", 1, "b"):                  "element count",
		"\x11\x01k" + packedOf("a", "nan"):                   "not a number",
		"\x05\x01k\x01\x01a\x01\x00\x00\x00\x00\x00\xf8\x7f": "not a number",
		"\x03\x01k\x01\x01a\xfd":                             "not a number",
		"\x0b\x01k\x0c\x02\x00\x00\x00\x02\x00\x00\x00bbaa":  "invalid order in a",
		"\x00\x01k\xc3\x02" + huge + "\x00a":                 "invalid compressed string",
		"\x00\x01k\xc3\x02\x03\x20\x00":                      "invalid compressed string",
		"\x00\x01k" + huge:                                   "unexpected EOF",
		"\x00\x01k\x80\xff\xff\xff\xff":                      "unexpected EOF",
		"\x04\x01k" + huge:                                   "invalid length",
		"\x07\x01k\x81\x30\x16\xe5\xa2\x89\xbe\xf8\x04":      `key "k": module type MBbloom-- is not supported`,
		"\x1c\x01k":   `key "k": the array type is not supported`,
		"\x63\x01k":   `key "k": value type 99 is not supported`,
		"\xf3":        "opcode 243 is not supported",
		"\xfc" + time: "where a key should",
		oneNode + packedOf(2, 0, 1, "f", 0, 2, 1, 0, "v", 4, 2, 0, 0, "v", 4): "entry 1-0 is out of order",
		oneNode + packedOf(2, 0, 1, "f", 0, 2, 0, 0, "v", 4):                  "count of stream entries",
		oneNode + packedOf(1, 0, 1, "f", 0, 2, 0, 0, "v", 4) + "\x01\x00\x00": "behind its entries",
		group + "\x01" + id + time + "\x01\x00":                               "has no consumer",
		group + "\x00\x01\x01c" + time + "\x01" + id:                          "not pending in its group",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readAll(fileOf(body), Options{})
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, message, "%q", body)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), "%q", body)
	}
	for header, message := range map[string]string{
		"REDIS0015": "not supported", "VALKEY081": "not supported", "REDIS0080": "not supported", "*2\r\n$6\r\nS": "not an RDB file",
	} {
		_, err := readAll([]byte(header), Options{})
		require.ErrorContains(t, err, message)
	}
}

func TestWhatIsLeftOutIsReported(t *testing.T) {
	for body, message := range map[string]string{
		"\x02\x01e\x00": `key "e": left out a collection without elements`,
		"\xf7\x81\x30\x16\xe5\xa2\x89\xbe\xf8\x04\x02\x01\x05\x01x\x03abcd\x00":             "left out the auxiliary data of module type MBbloom--",
		"\x1a\x01s" + strings.Repeat("\x00", 10) + "@d@d\x01\x01p\x01\x01i\x01\x00\x01\x00": "idempotent producers",
	} {
		file := fileOf(body + "\x00\x01k\x01v")
		_, err := readAll(file, Options{})
		require.ErrorIs(t, err, ErrUnsupported)
		var warnings string
		records, err := readAll(file, Options{Warn: func(m string) { warnings += m }})
		require.NoError(t, err)
		require.Contains(t, warnings, message)
		require.Equal(t, "[v]", factsOf(records)["0/k string"])
	}
}

func TestOldEncodings(t *testing.T) {
	records, err := readAll(fileOf("\xfd\x02\x00\x00\x00\x03\x01z\x02\x01a\x031.5\x01b\xff"+
		"\x09\x01h\x09\x01\x01f\x01\x02v..\xff"+
		"\x0a\x01l\x10\x10\x00\x00\x00\x0d\x00\x00\x00\x02\x00\x00\x01a\x03\xf3\xff"), Options{})
	require.NoError(t, err)
	requireFacts(t, facts{"0/z expiry": "2000", "0/z zset": "[b=-Inf a=1.5]", "0/h hash": "[f=v@0]", "0/l list": "[a 2]"}, factsOf(records))
}

// smallKeys returns n keys of one type, each of which stays packed.
func smallKeys(t value.Type, n int) []Record {
	records := make([]Record, n)
	for i := range records {
		v := value.Value{Edit: new(value.Edit)}
		for j := range 5 {
			switch item := fmt.Appendf(nil, "item:%d:%d", j, i); t {
			case value.String:
				v = str.Of(item)
			case value.List:
				(*list.List)(&v).Push(list.Tail, item)
			case value.Set:
				(*set.Set)(&v).Add(item)
			case value.ZSet:
				(*zset.ZSet)(&v).Set(item, float64(j))
			case value.Hash:
				(*hash.Hash)(&v).Set(item[:6], item)
			}
		}
		records[i] = Record{Key: fmt.Appendf(nil, "key:%d", i), Type: t, Value: v}
	}
	return records
}

func readFile(file []byte, apply func([]Record) error) error {
	return NewReader(bufio.NewReaderSize(bytes.NewReader(file), 1<<20), Options{Size: int64(len(file))}).Each(apply)
}

func TestSmallValuesCostNoAllocation(t *testing.T) {
	for kind := value.String; kind <= value.Hash; kind++ {
		records := smallKeys(kind, 10000)
		file, _ := writeAll(t, records, true)
		require.Less(t, testing.AllocsPerRun(1, func() {
			require.NoError(t, readFile(file, func([]Record) error { return nil }))
		}), 500.0, kind)
		e, buffer := Encoder{Compress: true}, make([]byte, 0, 1024)
		require.Zero(t, testing.AllocsPerRun(100, func() { e.AppendKey(buffer, &records[0]) }), kind)
	}
}

func TestEachKeepsOrderAndStopsOnError(t *testing.T) {
	file, _ := writeAll(t, smallKeys(value.String, 20*batchRecords), false)
	stop := errors.New("stop")
	for _, limit := range []int{1, 7 * batchRecords, 20 * batchRecords} {
		seen := 0
		require.Equal(t, stop, readFile(file, func(records []Record) error {
			for _, r := range records {
				if want := fmt.Sprint("key:", seen); string(r.Key) != want {
					return fmt.Errorf("got %s, want %s", r.Key, want)
				}
				if seen++; seen == limit {
					return stop
				}
			}
			return nil
		}))
		require.Equal(t, limit, seen)
	}
}

func BenchmarkRead(b *testing.B) {
	const keys = 100000
	for kind := value.String; kind <= value.Hash; kind++ {
		b.Run(kind.String(), func(b *testing.B) {
			file, _ := writeAll(b, smallKeys(kind, keys), true)
			for b.Loop() {
				require.NoError(b, readFile(file, func([]Record) error { return nil }))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*keys), "ns/key")
		})
	}
}
