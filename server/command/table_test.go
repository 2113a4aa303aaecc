package command

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLookupIgnoresLetterCaseAndNothingElse(t *testing.T) {
	table := newTable(slices.Clone(builtins))
	for _, cmd := range builtins {
		for i := range len(cmd.Name) {
			for c := range 256 {
				name := bytes.ToUpper([]byte(cmd.Name))
				name[i] = byte(c)
				if (table.lookup(name) == cmd) != is(name, cmd.Name) {
					require.Failf(t, "wrong lookup", "%q for %s", name, cmd.Name)
				}
			}
		}
	}
	require.Nil(t, table.lookup(nil))
}
