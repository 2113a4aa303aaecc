package keys

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
)

// sort returns the elements that the request asks for, in order. Equal numbers go
// by element. So do equal texts, unless the elements came in an order to keep.
func (r *sortRequest) sort(db keyspace.DB, elements [][]byte, stable bool) ([][]byte, error) {
	weights := elements
	if r.by != nil {
		weights = make([][]byte, len(elements))
		for i, element := range elements {
			weights[i] = r.by.lookup(db, element)
		}
	}
	order := make([]sortItem, len(elements))
	for i, weight := range weights {
		rank, ok := sortRank(weight, r.alpha, r.by != nil)
		if !ok {
			return nil, errors.New("ERR One or more scores can't be converted into double")
		}
		order[i] = sortItem{rank, i}
	}

	sign := 1
	if r.descending {
		sign = -1
	}
	first, end := r.window(len(order))
	order = sortLowest(order, end, func(a, b sortItem) int {
		if a.rank != b.rank {
			return sign * cmp.Compare(a.rank, b.rank)
		}
		if r.alpha {
			if byText := bytes.Compare(weights[a.index], weights[b.index]); byText != 0 || stable {
				return cmp.Or(sign*byText, a.index-b.index)
			}
		}
		return sign * bytes.Compare(elements[a.index], elements[b.index])
	})
	sorted := make([][]byte, 0, end-first)
	for _, item := range order[first:] {
		sorted = append(sorted, elements[item.index])
	}
	return sorted, nil
}

// sortLowest returns the n lowest items in order. For a small n it keeps up to 2n
// candidates, so most items cost one comparison with the nth so far.
func sortLowest(items []sortItem, n int, compare func(a, b sortItem) int) []sortItem {
	if n == 0 {
		return nil
	}
	best := items
	if n < len(items)/8 {
		best = items[:n]
		slices.SortFunc(best, compare)
		for _, item := range items[n:] {
			if compare(item, best[n-1]) >= 0 {
				continue
			}
			if best = append(best, item); len(best) == 2*n {
				slices.SortFunc(best, compare)
				best = best[:n]
			}
		}
	}
	slices.SortFunc(best, compare)
	return best[:n]
}

// sortItem stands for an element. Its rank settles most comparisons without
// following a pointer.
type sortItem struct {
	rank  float64
	index int
}

// sortRank returns a weight's number, which is 0 if it is missing. For
// text, it is the first six bytes, and a missing weight comes before all others.
func sortRank(weight []byte, alpha, fromPattern bool) (rank float64, ok bool) {
	switch {
	case fromPattern && weight == nil:
		if alpha {
			rank = -1
		}
		return rank, true
	case alpha:
		var head [6]byte
		copy(head[:], weight)
		for _, c := range head {
			rank = rank*256 + float64(c)
		}
		return rank, true
	}
	return number.ParseFloat(weight)
}
