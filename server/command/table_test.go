package command_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/command"
)

func TestLookupIgnoresLetterCaseAndNothingElse(t *testing.T) {
	table := standardTable(t)
	for _, cmd := range table.Commands {
		for i := range len(cmd.Name) {
			for c := range 256 {
				name := bytes.ToUpper([]byte(cmd.Name))
				name[i] = byte(c)
				if (table.Lookup(name) == cmd) != command.IsWord(name, cmd.Name) {
					require.Failf(t, "wrong lookup", "%q for %s", name, cmd.Name)
				}
			}
		}
	}
	require.Nil(t, table.Lookup(nil))
}
