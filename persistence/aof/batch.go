// Package aof reads and writes Redis's multi-part append-only file: a folder
// with a manifest, a base, and increments that hold commands.
//
// Each batch of commands follows a line that gives its length and checksum.
// Redis skips that line as an annotation, and writes none, so commands outside
// any batch are valid too.
package aof

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
)

// A header is the prefix, 14 bytes in hexadecimal, and CRLF. They are the batch's
// length (6), its CRC-32C (4), and the CRC-32C of those ten (4). With that last
// one, a damaged length cannot pass for a batch that was cut short.
const (
	headerPrefix = "#MB:"
	headerFields = 14
	headerSize   = len(headerPrefix) + 2*headerFields + 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func appendHeader(dst, batch []byte) []byte {
	fields := binary.BigEndian.AppendUint64(make([]byte, 0, 2+headerFields), uint64(len(batch)))[2:]
	fields = binary.BigEndian.AppendUint32(fields, checksum(batch))
	fields = binary.BigEndian.AppendUint32(fields, checksum(fields))
	return append(hex.AppendEncode(append(dst, headerPrefix...), fields), "\r\n"...)
}

// parseHeader reads the header that b starts with, if it does.
func parseHeader(b []byte) (length int64, sum uint32, ok bool) {
	if len(b) < headerSize || !bytes.HasPrefix(b, []byte(headerPrefix)) || string(b[headerSize-2:headerSize]) != "\r\n" {
		return 0, 0, false
	}
	var fields [headerFields]byte
	_, err := hex.Decode(fields[:], b[len(headerPrefix):headerSize-2])
	ok = err == nil && checksum(fields[:10]) == binary.BigEndian.Uint32(fields[10:])
	return int64(binary.BigEndian.Uint64(fields[:]) >> 16), binary.BigEndian.Uint32(fields[6:]), ok
}
