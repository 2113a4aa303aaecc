package set

import (
	"cmp"
	"iter"
	"slices"

	"moonbase/datatypes/value"
)

// The operations take at least one set, may reorder and overwrite the slice, and
// yield each member of the result once. Meanwhile the sets must not change.

// Intersection yields the members that are in every set.
func Intersection(sets []Set) iter.Seq[[]byte] {
	sets = distinct(sets)
	slices.SortStableFunc(sets, bySize)
	return filter(&sets[0], sets[1:], true)
}

// IntersectionLen counts those members, up to limit unless that is 0.
func IntersectionLen(sets []Set, limit int) (n int) {
	if areIntegers(sets) {
		n = filterIntegers(make(integers, 0, 128), &sets[0], sets[1:], true).len()
		return min(n, cmp.Or(limit, n))
	}
	for range Intersection(sets) {
		if n++; n == limit {
			break
		}
	}
	return n
}

// Difference yields the members of the first set that are in no other.
func Difference(sets []Set) iter.Seq[[]byte] {
	others := merged(distinct(sets[1:]), sets[0].Len())
	slices.SortFunc(others, func(a, b Set) int { return bySize(b, a) })
	return filter(&sets[0], others, false)
}

// Union yields the members that are in any set.
func Union(sets []Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		sets = distinct(sets)
		if !slices.ContainsFunc(sets, isLarge) {
			all := mergeSmall(sets)
			all.All()(yield)
			return
		}
		// The largest set is never copied.
		slices.SortFunc(sets, bySize)
		largest, rest := sets[len(sets)-1:], sets[:len(sets)-1]
		if len(rest) > 1 {
			rest = []Set{Collect(members(rest))}
		}
		for member := range largest[0].All() {
			if !yield(member) {
				return
			}
		}
		if len(rest) > 0 {
			filter(&rest[0], largest, false)(yield)
		}
	}
}

// Merge returns a new set of what Union yields.
func Merge(sets []Set) Set {
	if !slices.ContainsFunc(sets, isLarge) {
		return mergeSmall(sets)
	}
	sets = distinct(sets)
	slices.SortFunc(sets, bySize)
	largest, rest := &sets[len(sets)-1], sets[:len(sets)-1]
	if largest.Len() <= maxIntegers { // The result may be small.
		return Collect(Union(sets))
	}
	t, edit := largest.table().clone(), new(value.Edit)
	for member := range members(rest) {
		t.add(edit, member)
	}
	return Set{Large: t}
}

// mergeSmall adds the sets up in order. Few integers come out sorted, as in Redis.
func mergeSmall(sets []Set) Set {
	var all integers
	for i := range sets {
		if !sets[i].IsIntegers() || all.len()+sets[i].Len() > maxIntegers {
			return Collect(members(sets))
		}
		all = all.union(sets[i].Packed)
	}
	return Set{Packed: all}
}

// Collect returns a new set of the members.
func Collect(members iter.Seq[[]byte]) Set {
	s := Set{Packed: make([]byte, 0, 128), Edit: new(value.Edit)}
	for member := range members {
		s.Add(member)
	}
	s.Edit = nil
	return s
}

// merged returns sets, or their union if it costs less to build that than to
// look for so many members in each.
func merged(sets []Set, lookups int) []Set {
	const addCost = 4 // in lookups
	total := 0
	for i := range sets {
		total += sets[i].Len()
	}
	if lookups*(len(sets)-1) <= addCost*total {
		return sets
	}
	return []Set{Collect(members(sets))}
}

// filter yields the members of s that are in all of the others, or in none.
func filter(s *Set, others []Set, inAll bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if s.IsIntegers() && areIntegers(others) {
			filterIntegers(make(integers, 0, 128), s, others, inAll).each(yield)
			return
		}
		for member := range s.All() {
			i := 0
			for i < len(others) && others[i].Has(member) == inAll {
				i++
			}
			if i == len(others) && !yield(member) {
				return
			}
		}
	}
}

func areIntegers(sets []Set) bool {
	return !slices.ContainsFunc(sets, func(s Set) bool { return !s.IsIntegers() })
}

// filterIntegers is filter for sets that areIntegers. It builds the result in room.
func filterIntegers(room integers, s *Set, others []Set, inAll bool) integers {
	kept := append(room, s.Packed...)
	for i := range others {
		kept = kept.retain(others[i].Packed, inAll)
	}
	return kept
}

func members(sets []Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range sets {
			for member := range sets[i].All() {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// distinct drops the repeats of a large set, each of which would cost a pass.
func distinct(sets []Set) []Set {
	if !slices.ContainsFunc(sets, isLarge) {
		return sets
	}
	seen := map[*table]bool{}
	return slices.DeleteFunc(sets, func(s Set) bool {
		t := s.table()
		repeat := t != nil && seen[t]
		seen[t] = true
		return repeat
	})
}

func isLarge(s Set) bool { return s.Large != nil }

func bySize(a, b Set) int { return a.Len() - b.Len() }
