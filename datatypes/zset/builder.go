package zset

import (
	"bytes"
	"iter"
	"slices"

	"moonbase/datatypes/dict"
)

// Builder makes a sorted set from members in any order, and sorts them once at
// the end. The zero Builder is ready to use.
type Builder struct {
	small small       // the members, for as long as they stay packed
	large *large      // has no tree until Build
	items []dict.Item // in order of arrival, which is often sorted already
}

// Unpack gives the set its large form, whatever its size. That form keeps the
// sign of a zero score, as Redis does in a result that it does not store.
func (b *Builder) Unpack() {
	if b.large == nil {
		b.large = new(large)
		for member, score := range b.small.Pairs() {
			b.Add(member, decodeScore(score), nil)
		}
	}
}

// AddAll adds members that are not there yet.
func (b *Builder) AddAll(members iter.Seq2[[]byte, float64]) {
	for member, score := range members {
		b.Add(member, score, nil)
	}
}

// Add adds a member, and reports whether it is new. Otherwise the member's score
// becomes combine(its score so far, score), or stays if combine is nil.
func (b *Builder) Add(member []byte, score float64, combine func(old, score float64) float64) bool {
	score = checked(score)
	if b.large == nil {
		off, old, found := b.small.find(member)
		switch {
		case found:
			if combine != nil {
				b.small.Seq = b.small.move(off, member, checked(combine(old, score)))
			}
			return false
		case b.small.hasRoom(member):
			b.small.Seq = b.small.add(member, score)
			return true
		}
		b.Unpack()
	}
	hash := dict.Hash(member)
	item := b.large.table.Get(hash, member)
	if item.None() {
		item = newItem(member, score)
		b.large.index(hash, item)
		b.items = append(b.items, item)
		return true
	}
	if combine != nil {
		setScore(item, checked(combine(scoreOf(item), score)))
	}
	return false
}

// Build returns the set, as a handle for reading or storing, and empties the builder.
func (b *Builder) Build() ZSet {
	l, items, packed := b.large, b.items, b.small.Seq
	if *b = (Builder{}); l == nil {
		return ZSet{Packed: packed}
	}
	sortItems(items)
	l.tree = buildTree(items)
	return ZSet{Large: l}
}

// sortItems sorts copies of the scores, as reading the items would miss the cache.
func sortItems(items []dict.Item) {
	type entry struct {
		score float64
		item  dict.Item
	}
	entries := make([]entry, len(items))
	for i, item := range items {
		entries[i] = entry{scoreOf(item), item}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.score < b.score:
			return -1
		case a.score > b.score:
			return 1
		}
		return bytes.Compare(a.item.Key(), b.item.Key())
	})
	for i, e := range entries {
		items[i] = e.item
	}
}
