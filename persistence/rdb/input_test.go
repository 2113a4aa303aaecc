package rdb

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
)

// zerosPayload is a DUMP of 1+runs*lzfMaxMatch zeros that claims to hold size bytes.
func zerosPayload(runs int, size uint64) []byte {
	compressed := append([]byte{0, 0}, bytes.Repeat([]byte{0xe0, 0xff, 0}, runs)...)
	payload := binary.BigEndian.AppendUint64([]byte{typeString, stringLZF, length64}, uint64(len(compressed)))
	payload = binary.BigEndian.AppendUint64(append(payload, length64), size)
	return binary.LittleEndian.AppendUint64(append(append(payload, compressed...), 11, 0), 0)
}

func TestAFalseLengthOfACompressedStringIsRefused(t *testing.T) {
	for _, size := range []uint64{1 << 40, 1 << 63, 1<<64 - 1} {
		_, _, err := ReadDump(zerosPayload(1, size), Options{})
		require.ErrorContains(t, err, "invalid compressed string")
	}
}
