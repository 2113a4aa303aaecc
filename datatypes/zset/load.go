package zset

import (
	"moonbase/datatypes/dict"
	"moonbase/datatypes/packed"
)

// Load is Set for a sorted set that is built from nothing, which is fastest from
// the top down. seen must start empty, and be given with each member.
func (z *ZSet) Load(seen *packed.Filter, member []byte, score float64) (added bool) {
	if z.Large != nil || !seen.Add(member) || !z.small().hasRoom(member) {
		added, _ = z.Set(member, score)
		return added
	}
	z.Packed = z.small().add(member, checked(score))
	return true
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
