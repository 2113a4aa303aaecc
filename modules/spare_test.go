package modules

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
)

func TestSpareRulesAreChecked(t *testing.T) {
	type table = map[string]any
	rule, err := declareSpare(table{"prefix": "job:", "type": "LIST", "starts_with": "v1"})
	require.NoError(t, err)
	assert.Equal(t, keyspace.SpareRule{KeyPrefix: "job:", Type: value.List, StartsWith: "v1"}, rule)

	for problem, fields := range map[string]any{
		"give 'prefix', 'type' or both": []any{},
		"'prefix' must not be empty":    table{"prefix": ""},
		"'prefix' must be a string":     table{"prefix": 1.0},
		`unknown field "prefx"`:         table{"prefx": "a"},
		`unknown type "none"`:           table{"type": "none"},
		"'starts_with' needs the type":  table{"type": "hash", "starts_with": "a"},
		"'contains' needs the type":     table{"prefix": "a", "contains": "a"},
	} {
		_, err := declareSpare(fields)
		assert.ErrorContains(t, err, problem)
	}
}
