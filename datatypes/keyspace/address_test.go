package keyspace

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/dict"
)

func TestKeysThatDifferInOneByteHaveTheirOwnAddresses(t *testing.T) {
	var a addresses
	a.init()
	for size := range maxKnownKey + 2 {
		key := bytes.Repeat([]byte("k"), size)
		for i := range key {
			other := bytes.Clone(key)
			other[i]++
			a.expect([][]byte{key, other, key}, make([]int, 3), make([]uint64, 3))
			for _, asked := range [][]byte{other, key, key, other, key[1:], key} {
				stripe, hash := a.address(asked)
				require.True(t, stripe == stripeOf(asked) && hash == dict.Hash(asked), "size %d, byte %d", size, i)
			}
		}
	}
}
