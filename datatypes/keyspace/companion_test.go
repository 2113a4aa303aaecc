package keyspace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/datatypes/keyspace"
)

func FuzzCompanionKeyIsInItsKeysSlot(f *testing.F) {
	for _, key := range []string{"", "a", "a{", "a}", "{a}", "{}a", "{}{a}", "}{a}", "{{a}"} {
		f.Add([]byte(key))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		assert.Equal(t, keyspace.Slot(key), keyspace.Slot(keyspace.CompanionKey(key)))
	})
}
