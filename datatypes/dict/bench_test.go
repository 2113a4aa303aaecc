package dict

import (
	"slices"
	"testing"
)

const million = 1_000_000

func items(from, to int) (all []Item) {
	for i := from; i < to; i++ {
		all = append(all, item(i))
	}
	return all
}

// BenchmarkAdd's time and garbage are for a million entries.
func BenchmarkAdd(b *testing.B) {
	for name, all := range map[string][]Item{
		"any order":   items(0, million),
		"table order": slices.Collect(filled(million).All()),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				var table Table[Item]
				for _, it := range all {
					if get(&table, it).None() {
						add(&table, it)
					}
				}
				b.ReportMetric(float64(table.Memory())/million, "B/entry")
			}
		})
	}
}

func BenchmarkMillion(b *testing.B) {
	table := filled(million)
	present, absent := items(0, million), items(million, 2*million)
	run := func(name string, op func(i int)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				op(i % million)
			}
		})
	}
	run("hit", func(i int) { get(table, present[i]) })
	run("miss", func(i int) { get(table, absent[i]) })
	run("random", func(int) { table.Random() })
	var cursor uint32
	run("scan step", func(int) { cursor = table.Scan(cursor, func(Item) {}) })
	run("churn", func(i int) {
		remove(table, get(table, present[i]))
		add(table, absent[i])
		present[i], absent[i] = absent[i], present[i]
	})
}
