//go:build soak

package rdb

import (
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/str"
)

func TestSoakAStringOfMoreThanAGibibyteLoads(t *testing.T) {
	const runs = 1<<30/lzfMaxMatch + 1
	_, v, err := ReadDump(zerosPayload(runs, 1+runs*lzfMaxMatch), Options{})
	require.NoError(t, err)
	require.Equal(t, 1+runs*lzfMaxMatch, len((*str.String)(&v).Bytes())) //nolint:testifylint // Len would print it.
}
