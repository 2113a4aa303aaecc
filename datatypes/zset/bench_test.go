package zset

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"moonbase/datatypes/value/valuetest"
)

const million = 1_000_000

func BenchmarkFillMillion(b *testing.B) {
	for label, fill := range map[string]func() *ZSet{
		"rising":    func() *ZSet { return filled(million, rising) },
		"scattered": func() *ZSet { return filled(million, scattered) },
		"builder": func() *ZSet {
			var builder Builder
			buf := make([]byte, 32)
			for i := range million {
				builder.Add(name(buf, i), scattered(i), nil)
			}
			return new(builder.Build())
		},
	} {
		b.Run(label, func(b *testing.B) {
			var z *ZSet
			before := valuetest.Heap()
			for b.Loop() {
				z = fill()
			}
			b.ReportMetric(float64(valuetest.Heap()-before)/float64(z.Len()), "B/member")
		})
	}
}

func BenchmarkMillion(b *testing.B) {
	z, buf := filled(million, scattered), make([]byte, 32)
	b.Run("update", func(b *testing.B) {
		for b.Loop() {
			z.Set(name(buf, rand.IntN(million)), scattered(rand.Int()))
		}
	})
	b.Run("rank", func(b *testing.B) {
		for b.Loop() {
			z.Rank(name(buf, rand.IntN(million)))
		}
	})
	b.Run("range100", func(b *testing.B) {
		for b.Loop() {
			from := rand.IntN(million)
			for range z.Range(from, from+100, false) {
			}
		}
	})
}

func BenchmarkSlidingWindowOf10(b *testing.B) {
	z, buf := writable(), make([]byte, 32)
	for now := 1_800_000_000_000; b.Loop(); now++ {
		z.RemoveRange(z.ScoreRanks(ScoreBound{}, ScoreBound{Score: float64(now - 10)}))
		z.Set(name(buf, now), float64(now))
	}
}

func BenchmarkRescore(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			z, buf := filled(n, scattered), make([]byte, 0, 32)
			for i := n; b.Loop(); i++ {
				z.Set(name(buf, int(scattered(-i))%n), scattered(i))
			}
		})
	}
}
