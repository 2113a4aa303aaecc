package modules

import (
	"strings"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
)

// declareSpare checks the table given to redis.spare.
func declareSpare(table any) (keyspace.SpareRule, error) {
	f := readFields(table)
	text := func(name string) string {
		text, given := field[string](f, name, "a string")
		if given && text == "" {
			f.failf("'%s' must not be empty", name)
		}
		return text
	}
	rule := keyspace.SpareRule{KeyPrefix: text("prefix"), StartsWith: text("starts_with"), Contains: text("contains")}
	typeName := text("type")
	for t := value.String; t <= value.Stream; t++ {
		if strings.EqualFold(typeName, t.String()) {
			rule.Type = t
		}
	}
	switch t := rule.Type; {
	case typeName != "" && t == value.None:
		f.failf("unknown type %+.64q; use one of: string, list, set, zset, hash, stream", typeName)
	case rule.StartsWith != "" && t != value.String && t != value.List && t != value.ZSet:
		f.failf("'starts_with' needs the type string, list or zset")
	case rule.Contains != "" && t != value.Hash && t != value.Set:
		f.failf("'contains' needs the type hash or set")
	case rule == keyspace.SpareRule{}:
		f.failf("give 'prefix', 'type' or both")
	}
	return rule, f.finish()
}
