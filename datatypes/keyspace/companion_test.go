package keyspace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/datatypes/hashslot"
	"moonbase/datatypes/keyspace"
)

func FuzzCompanionKeyIsInItsKeysSlot(f *testing.F) {
	for _, key := range []string{"", "a", "a{", "a}", "{a}", "{}a", "{}{a}", "}{a}", "{{a}"} {
		f.Add([]byte(key))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		assert.Equal(t, hashslot.Of(key), hashslot.Of(keyspace.CompanionKey(key)))
	})
}
