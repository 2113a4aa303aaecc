package keyspace

import (
	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// SpareRule describes keys that eviction leaves alone. A key must match every
// field that is set. Nothing is stored with a key, so a rule covers it wherever it came from.
type SpareRule struct {
	KeyPrefix string
	Type      value.Type
	// StartsWith is the first bytes of a string, of a list's first element, or of a
	// sorted set's first member. It needs one of those types.
	StartsWith string
	// Contains is a field of a hash, or a member of a set. It needs one of those types.
	Contains string
}

// SetSpareRules replaces the rules, and takes the slice over.
func (ks *Keyspace) SetSpareRules(rules []SpareRule) { ks.eviction.spareRules.Store(&rules) }

func (r *SpareRule) matches(e *entry) bool {
	if r.Type != value.None && r.Type != e.typ() || !hasPrefix(e.Key(), r.KeyPrefix) {
		return false
	}
	switch v := e.value(); r.Type {
	case value.String:
		return hasPrefix((*str.String)(&v).Bytes(), r.StartsWith)
	case value.List:
		return hasPrefix((*list.List)(&v).Peek(list.Head), r.StartsWith)
	case value.ZSet:
		first, _ := (*zset.ZSet)(&v).At(0)
		return hasPrefix(first, r.StartsWith)
	case value.Hash:
		_, found := (*hash.Hash)(&v).Get([]byte(r.Contains))
		return found || r.Contains == ""
	case value.Set:
		return r.Contains == "" || (*set.Set)(&v).Has([]byte(r.Contains))
	}
	return true
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}
