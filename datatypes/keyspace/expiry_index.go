package keyspace

import (
	"iter"
	"math"
	"slices"
	"unsafe"
)

// expiryIndex lists the entries of a shard that have a deadline, in no order, and finds those
// that are due. The list is cut into blocks, and only each block has a time: no later than the
// deadline of any of its entries. The blocks form an implicit tree, in which each also knows
// the earliest time from itself down.
//
// A block's time may be too early. Pushing a deadline back, as leases and limiters do on every
// call, leaves the times alone, and visitEarliest corrects a block's once it has passed.
type expiryIndex struct {
	blocks []expiryBlock
	count  int
}

type expiryBlock struct {
	// own is no later than any of entries is due.
	own, earliest int64
	entries       [blockEntries]*entry
}

const (
	blockEntries = 14 // Which makes a block two cache lines.
	treeWays     = 4
	never        = math.MaxInt64
)

func (a *expiryIndex) memory() int { return cap(a.blocks) * int(unsafe.Sizeof(expiryBlock{})) }

func (a *expiryIndex) reserve(n int) {
	a.blocks = slices.Grow(a.blocks, (n+blockEntries-1)/blockEntries)
}

func (a *expiryIndex) at(i int) *entry { return a.blocks[i/blockEntries].entries[i%blockEntries] }

// indexPosition returns the place of e in its shard's expiry index, or -1.
func indexPosition(e *entry) int {
	if !e.has(flagTimer) {
		return -1
	}
	return int(e.timer().position) - 1
}

func (a *expiryIndex) set(i int, e *entry) {
	a.blocks[i/blockEntries].entries[i%blockEntries] = e
	e.timer().position = uint32(i + 1)
}

// next is no later than any entry is due, or NoDeadline if there is none.
func (a *expiryIndex) next() int64 {
	if a.count == 0 {
		return NoDeadline
	}
	return a.blocks[0].earliest
}

// schedule makes sure that e is visited no later than at.
func (a *expiryIndex) schedule(e *entry, at int64) {
	if at == NoDeadline {
		a.remove(e)
		return
	}
	i := indexPosition(e)
	if i < 0 {
		if i = a.count; i%blockEntries == 0 {
			a.addBlock()
		}
		a.count++
		a.set(i, e)
	}
	a.advance(i/blockEntries, at)
}

func (a *expiryIndex) addBlock() {
	if n := len(a.blocks); n == cap(a.blocks) { // Grow by less than append would: there are many lists.
		a.blocks = append(slices.Grow([]expiryBlock(nil), n+n/16+1), a.blocks...)
	}
	a.blocks = append(a.blocks, expiryBlock{own: never, earliest: never})
}

// advance brings a block's time forward to at, unless it is earlier already.
func (a *expiryIndex) advance(block int, at int64) {
	a.blocks[block].own = min(a.blocks[block].own, at)
	for ; at < a.blocks[block].earliest; block = (block - 1) / treeWays { // The root is its own parent.
		a.blocks[block].earliest = at
	}
}

// remove gives e's place to the last entry.
func (a *expiryIndex) remove(e *entry) {
	i := indexPosition(e)
	if i < 0 {
		return
	}
	a.count--
	end, slot := len(a.blocks)-1, a.count%blockEntries
	last, due := a.blocks[end].entries[slot], a.blocks[end].own
	if a.blocks[end].entries[slot] = nil; last != e {
		if a.set(i, last); !last.has(flagBox) { // A box may be in the middle of an edit.
			due = last.deadline()
		}
		a.advance(i/blockEntries, due)
	}
	if e.timer().position = 0; slot > 0 {
		return
	}
	a.setTime(end, never)
	if a.blocks = a.blocks[:end]; end <= cap(a.blocks)/4 {
		a.blocks = append([]expiryBlock(nil), a.blocks...)
	}
}

func (a *expiryIndex) setTime(block int, at int64) {
	for a.blocks[block].own = at; ; block = (block - 1) / treeWays {
		b := &a.blocks[block]
		before := b.earliest
		b.earliest = b.own
		for child := block*treeWays + 1; child <= (block+1)*treeWays && child < len(a.blocks); child++ {
			b.earliest = min(b.earliest, a.blocks[child].earliest)
		}
		if block == 0 || b.earliest == before {
			return
		}
	}
}

// visitEarliest calls visit for the entries of the block whose time is next, and then sets
// that time again. visit may remove the entry that it is given.
func (a *expiryIndex) visitEarliest(visit func(e *entry, due int64)) {
	block := 0
	for at := a.blocks[0].earliest; a.blocks[block].own != at; {
		for block = block*treeWays + 1; a.blocks[block].earliest != at; {
			block++
		}
	}
	var (
		entries = a.blocks[block].entries
		dues    [blockEntries]int64
		n       = min(a.count-block*blockEntries, blockEntries)
	)
	for i, e := range entries[:n] { // In a loop of their own, the cache misses overlap.
		dues[i] = e.due()
	}
	for i, e := range entries[:n] {
		visit(e, dues[i])
	}
	at := int64(never)
	for i := block * blockEntries; i < min((block+1)*blockEntries, a.count); i++ {
		at = earlier(at, a.at(i).due())
	}
	if block < len(a.blocks) {
		a.setTime(block, at)
	}
}

// dueBefore yields the entries that are due, which must not change meanwhile.
func (a *expiryIndex) dueBefore(now int64) iter.Seq[*entry] {
	return func(yield func(*entry) bool) { a.yieldDue(0, now, yield) }
}

func (a *expiryIndex) yieldDue(block int, now int64, yield func(*entry) bool) bool {
	if block*blockEntries >= a.count || a.blocks[block].earliest >= now {
		return true
	}
	for i := block * blockEntries; a.blocks[block].own < now && i < min((block+1)*blockEntries, a.count); i++ {
		if due := a.at(i).due(); due != NoDeadline && due < now && !yield(a.at(i)) {
			return false
		}
	}
	for child := range treeWays {
		if !a.yieldDue(block*treeWays+1+child, now, yield) {
			return false
		}
	}
	return true
}
