package rdb

import (
	"hash/crc64"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChecksumMatchesTheStandardLibrary(t *testing.T) {
	rng, table := rand.NewChaCha8([32]byte{}), crc64.MakeTable(jones)
	for size := range 600 {
		b, start := make([]byte, size), rng.Uint64()
		_, _ = rng.Read(b)
		require.Equal(t, ^crc64.Update(^start, table, b), checksum(start, b), "%d bytes", size)
	}
}
