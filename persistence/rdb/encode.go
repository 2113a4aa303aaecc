package rdb

import (
	"cmp"
	"encoding/binary"
	"math"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/number"
	"moonbase/datatypes/resp"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// Encoder turns values into bytes, and only reads them. The zero Encoder is ready.
// It keeps buffers for reuse, so each goroutine needs its own.
//
// Collections are written in the plain encodings, or as an intset, which every version
// of Redis reads and then packs by its own settings.
type Encoder struct {
	// Compress is the rdbcompression setting.
	Compress bool
	Target   Target
	// EmptyStreams writes a stream as it would be before its entries were added. Its
	// groups are whole, but for their counts of entries read.
	EmptyStreams bool

	value      value.Value // here, a handle on it needs no allocation
	table      *lzfTable
	tableUsed  bool
	compressed []byte
	integers   []int64
	node       nodeBuilder
}

// AppendKey appends the record of a key, and returns the version that it needs.
// It uses Key, Type, Value, ExpireAt, Idle and Freq; the database is the Writer's.
func (e *Encoder) AppendKey(dst []byte, key *Record) ([]byte, Version) {
	if key.ExpireAt != 0 {
		dst = appendInt64(append(dst, opExpireMs), key.ExpireAt)
	}
	if key.Idle != 0 {
		dst = appendLength(append(dst, opIdle), key.Idle)
	}
	if key.HasFreq {
		dst = append(dst, opFreq, key.Freq)
	}
	encoding, version := e.load(key.Type, key.Value)
	return e.appendValue(e.appendString(append(dst, encoding), key.Key), encoding), version
}

// load takes the value for appendValue, and chooses its encoding.
func (e *Encoder) load(t value.Type, v value.Value) (encoding byte, needs Version) {
	e.value = v
	if encoding, needs = e.chooseEncoding(t); !e.Target.Reads(needs) {
		needs = versionTooNew
	}
	return encoding, needs
}

func (e *Encoder) chooseEncoding(t value.Type) (encoding byte, needs Version) {
	switch t {
	case value.String:
		return typeString, VersionBase
	case value.List:
		return typeList, VersionBase
	case value.Set:
		if s := (*set.Set)(&e.value); s.IsIntegers() && s.Len() > 0 {
			return typeSetIntset, VersionBase
		}
		return typeSet, VersionBase
	case value.ZSet:
		return typeZSet, VersionBase
	case value.Hash:
		switch {
		case (*hash.Hash)(&e.value).NextExpiry() == 0:
			return typeHash, VersionBase
		case e.Target >= Valkey90:
			return typeValkeyHashExpiry, versionValkey
		}
		return typeHashExpiry, VersionFieldExpiry
	case value.Stream:
		return e.streamEncoding((*stream.Stream)(&e.value))
	}
	panic("rdb: cannot encode a value of type " + t.String())
}

func (e *Encoder) appendValue(dst []byte, encoding byte) []byte {
	switch encoding {
	case typeString:
		dst = e.appendString(dst, (*str.String)(&e.value).Bytes())
	case typeList:
		dst = e.appendList(dst, (*list.List)(&e.value))
	case typeSet:
		dst = e.appendSet(dst, (*set.Set)(&e.value))
	case typeSetIntset:
		dst = e.appendIntset(dst, (*set.Set)(&e.value))
	case typeZSet:
		dst = e.appendZSet(dst, (*zset.ZSet)(&e.value))
	case typeHash, typeHashExpiry:
		dst = e.appendHash(dst, (*hash.Hash)(&e.value))
	case typeValkeyHashExpiry:
		dst = e.appendValkeyHash(dst, (*hash.Hash)(&e.value))
	default:
		dst = e.appendStream(dst, (*stream.Stream)(&e.value), encoding)
	}
	e.value = value.Value{} // or a deleted key would stay in memory
	return dst
}

func (e *Encoder) appendList(dst []byte, l *list.List) []byte {
	dst = appendLength(dst, l.Len())
	for element := range l.Walk(list.Head, 0, l.Len()) {
		dst = e.appendString(dst, element)
	}
	return dst
}

func (e *Encoder) appendSet(dst []byte, s *set.Set) []byte {
	dst = appendLength(dst, s.Len())
	for member := range s.All() {
		dst = e.appendString(dst, member)
	}
	return dst
}

// appendIntset takes a set that IsIntegers and is not empty.
func (e *Encoder) appendIntset(dst []byte, s *set.Set) []byte {
	e.integers = s.AppendIntegers(e.integers[:0])
	width := 2
	for _, n := range [...]int64{e.integers[0], e.integers[len(e.integers)-1]} {
		for n<<(64-8*width)>>(64-8*width) != n {
			width *= 2
		}
	}
	const header = 8
	dst = appendLength(dst, header+width*len(e.integers))
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(width)), uint32(len(e.integers)))
	for _, n := range e.integers {
		dst = appendInt64(dst, n)[:len(dst)+width]
	}
	return dst
}

func (e *Encoder) appendZSet(dst []byte, z *zset.ZSet) []byte {
	dst = appendLength(dst, z.Len())
	// From the top down, so that a reader finds each member's place at once.
	for member, score := range z.Range(0, z.Len(), true) {
		dst = binary.LittleEndian.AppendUint64(e.appendString(dst, member), math.Float64bits(score))
	}
	return dst
}

func (e *Encoder) appendHash(dst []byte, h *hash.Hash) []byte {
	earliest := h.NextExpiry()
	if earliest == 0 {
		dst = appendLength(dst, h.Len())
		for field, val := range h.All() {
			dst = e.appendString(e.appendString(dst, field), val)
		}
		return dst
	}
	dst = appendLength(appendInt64(dst, earliest), h.Len())
	for f := range h.Fields {
		if f.Deadline != 0 {
			f.Deadline -= earliest - 1
		}
		dst = e.appendString(e.appendString(appendLength(dst, f.Deadline), f.Name), f.Value)
	}
	return dst
}

func (e *Encoder) appendValkeyHash(dst []byte, h *hash.Hash) []byte {
	dst = appendLength(dst, h.Len())
	for f := range h.Fields {
		dst = appendInt64(e.appendString(e.appendString(dst, f.Name), f.Value), cmp.Or(f.Deadline, -1))
	}
	return dst
}

func (e *Encoder) appendFunction(dst, source []byte) []byte {
	return e.appendString(append(dst, opFunction), source)
}

func appendInt64(dst []byte, n int64) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))
}

// appendLength appends a number in the format's variable-length encoding.
func appendLength[N int | int64 | uint64](dst []byte, length N) []byte {
	switch n := uint64(length); {
	case n < 1<<6:
		return append(dst, byte(n))
	case n < 1<<14:
		return append(dst, length14|byte(n>>8), byte(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(dst, length32), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, length64), n)
	}
}

// Strings are compressed from minCompressed bytes, and only if that saves more
// than the longer header takes.
const (
	minCompressed = 21
	lzfHeader     = 4
)

func (e *Encoder) appendString(dst, s []byte) []byte {
	if len(s) <= len("-2147483648") {
		if n, ok := number.ParseInt(s); ok && n == int64(int32(n)) {
			return appendIntString(dst, n)
		}
	} else if e.Compress && len(s) >= minCompressed {
		if e.table == nil {
			e.table = new(lzfTable)
		}
		e.tableUsed = true
		compressed := e.compressed[:0]
		if most := len(s) + len(s)/lzfMaxLiteral + 1; len(s) > writeSize { // Growing in steps would leave several copies.
			compressed = resp.NewBuffer(most, 2*most)
		}
		if compressed = e.table.appendCompressed(compressed, s); cap(compressed) <= writeSize {
			e.compressed = compressed
		} else {
			defer resp.Recycle(compressed)
		}
		if len(compressed)+lzfHeader < len(s) {
			dst = appendLength(appendLength(append(dst, stringLZF), len(compressed)), len(s))
			return append(dst, compressed...)
		}
	}
	return append(appendLength(dst, len(s)), s...)
}

func appendIntString(dst []byte, n int64) []byte {
	switch n {
	case int64(int8(n)):
		return append(dst, stringInt8, byte(n))
	case int64(int16(n)):
		return binary.LittleEndian.AppendUint16(append(dst, stringInt16), uint16(n))
	}
	return binary.LittleEndian.AppendUint32(append(dst, stringInt32), uint32(n))
}
