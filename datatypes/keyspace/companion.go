package keyspace

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"moonbase/datatypes/hashslot"
)

// A key's companion is a second key in the same slot, which DEL removes with it even
// when the key itself is absent. Each shard counts those that it holds, wherever they
// came from, so that DEL need not look for one while there is none.
const companionPrefix = "moonbase:lease"

// CompanionKey returns the name of key's companion.
func CompanionKey(key []byte) []byte {
	name := append(make([]byte, 0, len(companionPrefix)+len("{123456}:")+len(key)), companionPrefix...)
	switch {
	case len(key) > 0 && bytes.IndexByte(key, '}') < 0:
		return append(append(append(name, '{'), key...), '}')
	case len(hashslot.HashedPart(key)) == len(key): // It has no tag, and cannot be one.
		name = append(strconv.AppendInt(append(name, '{'), int64(slotTags()[hashslot.Of(key)]), 10), '}')
	}
	return append(append(name, ':'), key...)
}

// slotTags has, for each slot, the least positive number whose digits hash to it.
var slotTags = sync.OnceValue(func() []int32 {
	tags := make([]int32, hashslot.Count)
	for n := int32(1); slices.Contains(tags, 0); {
		for end := n + hashslot.Count; n < end; n++ {
			if slot := hashslot.Of([]byte(strconv.Itoa(int(n)))); tags[slot] == 0 {
				tags[slot] = n
			}
		}
	}
	return tags
})

func isCompanion(key []byte) bool { return hasPrefix(key, companionPrefix) }

// countCompanion follows the arrival (+1) or removal (-1) of e.
func (s *shard) countCompanion(e *entry, sign int32) {
	if isCompanion(e.Key()) {
		s.companions += sign
	}
}

// MayHaveCompanion reports false if key's stripe holds no companion at all.
func (db DB) MayHaveCompanion(key []byte) bool {
	stripe, _ := db.tx.address(key)
	return db.tx.ks.databases[db.index].shards[stripe].companions > 0
}
