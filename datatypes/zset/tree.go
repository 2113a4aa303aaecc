package zset

import (
	"slices"

	"moonbase/datatypes/dict"
)

// The widths fill allocations of 512 bytes and 4 KB.
const (
	maxItems    = 64
	maxChildren = 56
	// treeBytesPerItem is typical of a tree that was built by inserts.
	treeBytesPerItem = 12
)

// node is a subtree of a counted B+tree. The zero node is an empty tree.
//
// Leaves hold only pointers to items: copies of the scores would add a fifth to a
// set's memory. A node lies inside its parent's array and describes itself, so a
// search picks a child without following a pointer. Apart from the root, a node
// is at least a third full.
type node struct {
	score    float64   // of first
	first    dict.Item // the lowest item
	count    int       // of items in the subtree
	children []node    // nil in a leaf
	items    []dict.Item
}

func (n *node) leaf() bool { return n.children == nil }

// oneIf is arithmetic where a branch would be mispredicted half of the time.
func oneIf(yes bool) (n int) {
	if yes {
		n = 1
	}
	return n
}

// child returns the last child that starts before p, or else the first.
func (n *node) child(p *probe) (i int) {
	for left := len(n.children); left > 1; left -= left / 2 {
		c := &n.children[i+left/2]
		before := oneIf(c.score < p.score)
		if p.ties(c.score) {
			before = oneIf(p.follows(c.first.Key()))
		}
		i += left / 2 & -before
	}
	return i
}

// slot returns how many of a leaf's items lie before p.
func (n *node) slot(p *probe) int {
	low, high := 0, len(n.items)
	for low < high {
		mid := int(uint(low+high) / 2)
		score := scoreOf(n.items[mid])
		before := score < p.score
		if p.ties(score) {
			before = p.follows(n.items[mid].Key())
		}
		if before {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// childAt returns the child that holds a rank, and the rank within it.
func (n *node) childAt(rank int) (i, within int) {
	for ; rank >= n.children[i].count; i++ {
		rank -= n.children[i].count
	}
	return i, rank
}

// leafFor returns the leaf that p falls in, and the rank of its first item.
func (n *node) leafFor(p *probe) (leaf *node, rank int) {
	for !n.leaf() {
		i := n.child(p)
		for j := range n.children[:i] {
			rank += n.children[j].count
		}
		n = &n.children[i]
	}
	return n, rank
}

// seek returns how many items lie before p.
func (n *node) seek(p *probe) int {
	if p.score < n.score && !p.lex { // As a range from -inf does.
		return 0
	}
	leaf, rank := n.leafFor(p)
	return rank + leaf.slot(p)
}

func after(item dict.Item) probe {
	return probe{score: scoreOf(item), member: item.Key(), tie: afterMember}
}

// rankOf finds an item by its address, which spares reading its neighbours.
func (n *node) rankOf(item dict.Item) int {
	leaf, rank := n.leafFor(new(after(item)))
	return rank + slices.Index(leaf.items, item)
}

func (n *node) at(rank int) dict.Item {
	for !n.leaf() {
		var i int
		i, rank = n.childAt(rank)
		n = &n.children[i]
	}
	return n.items[rank]
}

// ascend yields the ranks from up to to, which overlap the subtree and may reach past it.
func (n *node) ascend(from, to int, yield func([]byte, float64) bool) bool {
	if n.leaf() {
		return n.visit(from, to, false, yield)
	}
	for i, start := 0, 0; i < len(n.children) && start < to; i++ {
		c := &n.children[i]
		if start+c.count > from && !c.ascend(from-start, to-start, yield) {
			return false
		}
		start += c.count
	}
	return true
}

// descend is ascend in the opposite order.
func (n *node) descend(from, to int, yield func([]byte, float64) bool) bool {
	if n.leaf() {
		return n.visit(from, to, true, yield)
	}
	for i, start := len(n.children)-1, n.count; i >= 0 && start > from; i-- {
		c := &n.children[i]
		if start -= c.count; start < to && !c.descend(from-start, to-start, yield) {
			return false
		}
	}
	return true
}

// visit yields a leaf's share of a range.
func (n *node) visit(from, to int, reverse bool, yield func([]byte, float64) bool) bool {
	items := n.items[max(from, 0):min(to, n.count)]
	// In a loop of their own, the items' cache misses overlap.
	var scores [maxItems]float64
	for i, item := range items {
		scores[i] = scoreOf(item)
	}
	for i := range items {
		if reverse {
			i = len(items) - 1 - i
		}
		if !yield(items[i].Key(), scores[i]) {
			return false
		}
	}
	return true
}
