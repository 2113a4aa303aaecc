package set

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAlgebraAgainstMembership(t *testing.T) {
	const universe = 1000
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 160 {
		prefix := []string{"", "m"}[rng.IntN(2)]
		sets := make([]Set, 1+rng.IntN(12)>>rng.IntN(3))
		for i := range sets {
			if i > 0 && rng.IntN(4) == 0 {
				sets[i] = sets[rng.IntN(i)]
				continue
			}
			sets[i] = Collect(func(yield func([]byte) bool) {
				span := []int{8, 100, universe}[rng.IntN(3)] // So that sets of one width meet those of another.
				for range []int{0, 5, 5, 200, 2000}[rng.IntN(2+round%4)] {
					yield([]byte(prefix + strconv.Itoa(rng.IntN(span)-4)))
				}
			})
		}
		check := func(operation func([]Set) iter.Seq[[]byte], keep func(inFirst bool, holders int) bool) {
			var want, got []string
			for n := range universe {
				member, holders := []byte(prefix+strconv.Itoa(n-4)), 0
				for i := range sets {
					if sets[i].Has(member) {
						holders++
					}
				}
				if keep(sets[0].Has(member), holders) {
					want = append(want, string(member))
				}
			}
			for member := range operation(slices.Clone(sets)) {
				got = append(got, string(member))
			}
			slices.Sort(want)
			slices.Sort(got)
			require.Equal(t, want, got)
		}
		check(Intersection, func(_ bool, holders int) bool { return holders == len(sets) })
		common := len(slices.Collect(Intersection(slices.Clone(sets))))
		require.Equal(t, common, IntersectionLen(slices.Clone(sets), 0))
		require.Equal(t, min(common, 2), IntersectionLen(slices.Clone(sets), 2))
		check(Union, func(_ bool, holders int) bool { return holders > 0 })
		check(func(sets []Set) iter.Seq[[]byte] { return new(Merge(sets)).All() }, func(_ bool, holders int) bool { return holders > 0 })
		check(Difference, func(inFirst bool, holders int) bool { return inFirst && holders == 1 })
	}
}
