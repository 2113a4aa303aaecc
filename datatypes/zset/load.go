package zset

import (
	"bytes"

	"moonbase/datatypes/dict"
	"moonbase/datatypes/packed"
)

// Load fills an empty sorted set, which is fastest if the members are in order. It stops
// at one that occurs twice, and returns how many it has added. seen must be empty.
func (z *ZSet) Load(seen *packed.Filter, members [][]byte, scores []float64) (added int) {
	inOrder := true
	for i, member := range members {
		score := checked(scores[i])
		inOrder = inOrder && (i == 0 || score > scores[i-1] || score == scores[i-1] && bytes.Compare(member, members[i-1]) > 0)
		if seen.Add(member) && inOrder && z.Large == nil && z.small().hasRoom(member) {
			var buf [8]byte
			z.Packed = z.small().Push(member).Push(appendScore(buf[:0], score))
		} else if isNew, _ := z.Set(member, score); !isNew {
			return i
		}
	}
	return len(members)
}

// maxReserved bounds what a false count in a file can make Reserve allocate.
const maxReserved = 1 << 20

// Reserve prepares an empty Builder for n distinct members.
func (b *Builder) Reserve(n int) {
	if n > maxPackedLen {
		b.Unpack()
		b.large.table.Reserve(n)
		b.items = make([]dict.Item, 0, min(n, maxReserved))
	}
}
