package zset

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"
)

// Source is an input of a union, intersection or difference. A *ZSet is one.
type Source interface {
	Len() int
	Score(member []byte) (score float64, found bool)
	All() iter.Seq2[[]byte, float64]
}

// All yields every member, from the lowest.
func (z *ZSet) All() iter.Seq2[[]byte, float64] { return z.Range(0, z.Len(), false) }

// Input is a source whose scores count Weight times.
type Input struct {
	Source
	Weight float64
}

// Aggregate says how the scores that a member has in several inputs become one.
type Aggregate int

// The aggregates. Count is a Sum that takes every score to be 1.
const (
	Sum Aggregate = iota
	Min
	Max
	Count
)

// weigh returns what a score contributes, which is NaN for zero times infinity.
func (a Aggregate) weigh(in Input, score float64) float64 {
	if a == Count {
		return in.Weight
	}
	return float64(in.Weight * score)
}

// combine never returns NaN, unless total is NaN.
func (a Aggregate) combine(total, score float64) float64 {
	switch {
	case a == Sum || a == Count:
		return orZero(total + score)
	case a == Min && score < total, a == Max && score > total:
		return score
	}
	return total
}

func orZero(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

// sortBySize puts the smallest input first. That is also the order in which Redis
// adds scores up, which decides how they round.
func sortBySize(inputs []Input) {
	slices.SortStableFunc(inputs, func(a, b Input) int { return cmp.Compare(a.Len(), b.Len()) })
}

// AddUnion adds the members of every input. It reorders inputs.
func (b *Builder) AddUnion(inputs []Input, how Aggregate) {
	sortBySize(inputs)
	for _, in := range inputs {
		for member, score := range in.All() {
			b.Add(member, orZero(how.weigh(in, score)), how.combine)
		}
	}
}

// Intersection yields the members of every input, in no order. It reorders inputs.
func Intersection(inputs []Input, how Aggregate) iter.Seq2[[]byte, float64] {
	sortBySize(inputs)
	return func(yield func([]byte, float64) bool) {
	members:
		for member, score := range inputs[0].All() {
			total := orZero(how.weigh(inputs[0], score))
			for _, in := range inputs[1:] {
				score, found := in.Score(member)
				if !found {
					continue members
				}
				total = how.combine(total, how.weigh(in, score))
			}
			if !yield(member, total) {
				return
			}
		}
	}
}

// Difference yields the members of the first input that no other has. Weights do not count.
func Difference(inputs []Input) iter.Seq2[[]byte, float64] {
	first, others := inputs[0], inputs[1:]
	rest := 0
	for _, in := range others {
		rest += in.Len()
	}
	// Merging many small inputs is cheaper than looking each member up in them all.
	const mergeCost = 4
	if first.Len()*(len(others)-1) > mergeCost*rest {
		var merged Builder
		merged.AddUnion(others, Min)
		others = []Input{{Source: new(merged.Build())}}
	}
	return func(yield func([]byte, float64) bool) {
		for member, score := range first.All() {
			excluded := slices.ContainsFunc(others, func(in Input) bool {
				_, found := in.Score(member)
				return found
			})
			if !excluded && !yield(member, score) {
				return
			}
		}
	}
}

// Sort puts distinct members in order, for a result that is only to be listed. That
// spares the table and the tree of a sorted set.
func Sort(members iter.Seq2[[]byte, float64]) (n int, sorted iter.Seq2[[]byte, float64]) {
	type entry struct {
		score      float64
		start, end int // in text
	}
	entries, text := make([]entry, 0, 16), make([]byte, 0, 128)
	for member, score := range members {
		entries, text = append(entries, entry{score, len(text), len(text) + len(member)}), append(text, member...)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.score != b.score {
			return cmp.Compare(a.score, b.score)
		}
		return bytes.Compare(text[a.start:a.end], text[b.start:b.end])
	})
	return len(entries), func(yield func([]byte, float64) bool) {
		for _, e := range entries {
			if !yield(text[e.start:e.end], e.score) {
				return
			}
		}
	}
}
