package zset

import (
	"slices"

	"moonbase/datatypes/dict"
)

// width returns how many items or children the node has, and may have.
func (n *node) width() (used, limit int) {
	if n.leaf() {
		return len(n.items), maxItems
	}
	return len(n.children), maxChildren
}

func (n *node) full() bool {
	used, limit := n.width()
	return used == limit
}

// refreshFirst follows a change that may have touched the lowest item.
func (n *node) refreshFirst() {
	switch {
	case !n.leaf():
		n.score, n.first = n.children[0].score, n.children[0].first
	case len(n.items) == 0:
		n.score, n.first = 0, dict.Item{}
	case n.first != n.items[0]:
		n.score, n.first = scoreOf(n.items[0]), n.items[0]
	}
}

// refresh follows any change to the node's items or children.
func (n *node) refresh() {
	n.count = len(n.items)
	for i := range n.children {
		n.count += n.children[i].count
	}
	n.refreshFirst()
}

// insert adds an item to the tree that n is the root of.
func (n *node) insert(item dict.Item) {
	if n.full() {
		*n = node{children: []node{*n}}
		n.refresh()
	}
	n.insertBelow(&probe{score: scoreOf(item), member: item.Key(), tie: beforeMember}, item)
}

// insertBelow adds an item under a node that is not full.
func (n *node) insertBelow(p *probe, item dict.Item) {
	if n.leaf() {
		n.items = slices.Insert(reserve(n.items, 1, maxItems), n.slot(p), item)
	} else {
		i := n.child(p)
		if n.children[i].full() {
			n.relieve(i)
			i = n.child(p)
		}
		n.children[i].insertBelow(p, item)
	}
	n.count++
	n.refreshFirst()
}

// relieve makes room in child i. Sharing with a neighbour before splitting keeps
// nodes over four fifths full, even when scores only ever rise.
func (n *node) relieve(i int) {
	for _, j := range [...]int{i - 1, i + 1} {
		if j < 0 || j == len(n.children) {
			continue
		}
		if used, limit := n.children[j].width(); used <= limit*7/8 {
			n.share(min(i, j), false)
			return
		}
	}
	var fresh node
	if !n.children[i].leaf() {
		fresh.children = []node{}
	}
	n.children = slices.Insert(reserve(n.children, 1, maxChildren), i+1, fresh)
	n.share(i, false)
}

// share evens out children i and i+1, or merges them.
func (n *node) share(i int, merge bool) {
	left, right := &n.children[i], &n.children[i+1]
	if left.leaf() {
		left.items, right.items = divide(left.items, right.items, merge, maxItems)
	} else {
		left.children, right.children = divide(left.children, right.children, merge, maxChildren)
	}
	if left.refresh(); merge {
		n.children = slices.Delete(n.children, i+1, i+2)
	} else {
		right.refresh()
	}
}

// divide moves elements across the border until left has half of them, or all.
func divide[T any](left, right []T, all bool, limit int) (_, _ []T) {
	keep := len(left) + len(right)
	if !all {
		keep /= 2
	}
	if moved := keep - len(left); moved >= 0 {
		left = append(reserve(left, moved, limit), right[:moved]...)
		return left, slices.Delete(right, 0, moved)
	}
	right = slices.Insert(reserve(right, len(left)-keep, limit), 0, left[keep:]...)
	return slices.Delete(left, keep, len(left)), right
}

// reserve makes room for n more elements, never growing past limit as append would.
func reserve[T any](s []T, n, limit int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, min(2*(len(s)+n), limit)), s...)
}

// remove deletes an item from the tree that n is the root of.
func (n *node) remove(item dict.Item) {
	n.removeItem(new(after(item)), item)
	n.lower()
}

// removeItem deletes the item that lies just before p.
func (n *node) removeItem(p *probe, item dict.Item) {
	if n.leaf() {
		i := slices.Index(n.items, item)
		n.items = slices.Delete(n.items, i, i+1)
	} else {
		i := n.child(p)
		n.children[i].removeItem(p, item)
		n.replenish(i)
	}
	n.count--
	n.refreshFirst()
}

// removeRange deletes ranks from the tree that n is the root of, a leaf's worth
// at a time. It shows each run to removed first.
func (n *node) removeRange(from, to int, removed func([]dict.Item)) {
	for from < to {
		to -= n.removeBelow(from, to-from, removed)
		n.lower()
	}
}

// lower drops a root that a removal has left with nothing to divide.
func (n *node) lower() {
	if n.count == 0 {
		*n = node{}
	} else if len(n.children) == 1 {
		*n = n.children[0]
	}
}

// removeBelow deletes up to most items from the leaf that holds rank, and returns how many.
func (n *node) removeBelow(rank, most int, removed func([]dict.Item)) (count int) {
	if n.leaf() {
		count = min(most, len(n.items)-rank)
		removed(n.items[rank : rank+count])
		n.items = slices.Delete(n.items, rank, rank+count)
	} else {
		i, within := n.childAt(rank)
		count = n.children[i].removeBelow(within, most, removed)
		n.replenish(i)
	}
	n.count -= count
	n.refreshFirst()
	return count
}

// replenish keeps child i a third full.
func (n *node) replenish(i int) {
	if used, limit := n.children[i].width(); used < limit/3 {
		j := i + 1
		if j == len(n.children) {
			j = i - 1
		}
		// A merged node keeps some room, or the next insert would split it again.
		other, _ := n.children[j].width()
		n.share(min(i, j), used+other <= limit*3/4)
	}
}

// buildTree returns a tree of items, which are in order.
func buildTree(items []dict.Item) node {
	if len(items) == 0 {
		return node{}
	}
	level := group(items, maxItems, func(run []dict.Item) node { return node{items: run} })
	for len(level) > 1 {
		level = group(level, maxChildren, func(run []node) node { return node{children: run} })
	}
	return level[0]
}

// group deals elements evenly to the fewest nodes that can hold them.
func group[T any](elements []T, limit int, wrap func([]T) node) []node {
	nodes := make([]node, (len(elements)+limit-1)/limit)
	for i := range nodes {
		n := len(elements) / (len(nodes) - i)
		nodes[i] = wrap(append(reserve([]T(nil), n, limit), elements[:n]...))
		nodes[i].refresh()
		elements = elements[n:]
	}
	return nodes
}
