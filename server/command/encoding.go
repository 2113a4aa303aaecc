package command

import (
	"moonbase/datatypes/number"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

// EncodingOf returns the name that OBJECT ENCODING gives a value: that of Redis's nearest encoding.
func EncodingOf(t value.Type, v value.Value) string {
	const longestEmbedded = 44
	switch {
	case t == value.String:
		b := (*str.String)(&v).Bytes()
		if _, ok := number.ParseInt(b); ok {
			return "int"
		} else if len(b) <= longestEmbedded {
			return "embstr"
		}
		return "raw"
	case t == value.Stream:
		return "stream"
	case v.Large != nil:
		return [...]string{value.List: "quicklist", value.Set: "hashtable", value.ZSet: "skiplist", value.Hash: "hashtable"}[t]
	case t == value.Set && (*set.Set)(&v).IsIntegers():
		return "intset"
	}
	return "listpack"
}
