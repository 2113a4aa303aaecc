package zset

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/packed"
	"moonbase/datatypes/value"
	"moonbase/datatypes/value/valuetest"
)

type pair struct {
	member string
	score  float64
}

func comparePairs(a, b pair) int {
	return cmp.Or(cmp.Compare(a.score, b.score), strings.Compare(a.member, b.member))
}

func writable() *ZSet { return &ZSet{Edit: new(value.Edit)} }

func name(buf []byte, i int) []byte {
	return strconv.AppendInt(append(buf[:0], "member:"...), int64(i), 10)
}

// filled returns a set whose member i has the score that score gives it.
func filled(n int, score func(i int) float64) *ZSet {
	z, buf := writable(), make([]byte, 32)
	for i := range n {
		z.Set(name(buf, i), score(i))
	}
	return z
}

func rising(i int) float64 { return float64(i) }

func scattered(i int) float64 { return float64(rand.NewPCG(1, uint64(i)).Uint64() >> 20) }

func collect(z *ZSet, from, to int, reverse bool) (pairs []pair) {
	for member, score := range z.Range(from, to, reverse) {
		pairs = append(pairs, pair{string(member), score})
	}
	return pairs
}

// checkNode verifies the invariants of a subtree, and returns its height.
func checkNode(t *testing.T, n *node, root bool) (height int) {
	used, limit := n.width()
	fresh := node{children: n.children, items: n.items}
	fresh.refresh()
	if cap(n.items) > maxItems || cap(n.children) > maxChildren || !root && used < limit/3 ||
		fresh.count != n.count || fresh.first != n.first || fresh.score != n.score {
		t.Fatalf("broken node of width %d: %+v", used, *n)
	}
	for i := range n.children {
		below := checkNode(t, &n.children[i], false) + 1
		require.True(t, i == 0 || below == height)
		height = below
	}
	return height
}

func check(t *testing.T, z *ZSet, model []pair) {
	t.Helper()
	require.Equal(t, len(model), z.Len())
	require.True(t, slices.Equal(model, collect(z, 0, math.MaxInt, false)))
	if z.Large == nil {
		require.Equal(t, len(model) == 0, len(z.Packed) == 0)
		return
	}
	l, itemBytes := z.large(), 0
	checkNode(t, &l.tree, true)
	for item := range l.table.All() {
		itemBytes += item.Memory()
	}
	require.Equal(t, itemBytes, l.itemBytes)
	require.Equal(t, len(model), l.table.Len())
	require.Equal(t, len(model) == 0, l.Empty())
}

// trial applies the same random steps to a set and to a sorted slice.
type trial struct {
	*testing.T
	*rand.Rand
	z       *ZSet
	model   []pair
	members int
}

func (r *trial) score() float64 {
	if r.IntN(20) == 0 {
		return []float64{math.Inf(-1), math.Inf(1), 0.1, -1e300, 5e-324, 1 << 53}[r.IntN(6)]
	}
	return float64(r.IntN(r.members/4+2) - 3)
}

func (r *trial) step() {
	z, member := r.z, strings.TrimPrefix(strconv.Itoa(r.IntN(r.members)), "0")
	i := slices.IndexFunc(r.model, func(p pair) bool { return p.member == member })
	changes := z.Edit.Changes
	switch op := r.IntN(100); {
	case op < 55:
		p := pair{member, r.score()}
		added, updated := z.Set([]byte(member), p.score)
		require.Equal(r, [2]bool{i < 0, i >= 0 && r.model[i] != p}, [2]bool{added, updated})
		if added || updated {
			changes++
		}
		if i >= 0 {
			r.model = slices.Delete(r.model, i, i+1)
		}
		at, _ := slices.BinarySearchFunc(r.model, p, comparePairs)
		r.model = slices.Insert(r.model, at, p)
	case op < 70:
		if require.Equal(r, i >= 0, z.Remove([]byte(member))); i >= 0 {
			r.model = slices.Delete(r.model, i, i+1)
			changes++
		}
	case op < 72:
		from := r.IntN(len(r.model) + 1)
		to := min(from+r.IntN(r.members/8+2), len(r.model))
		require.Equal(r, to-from, z.RemoveRange(from, to))
		r.model = slices.Delete(r.model, from, to)
		changes += to - from
	case op < 90:
		r.lookUp(member, i)
	default:
		r.queryScores()
	}
	require.Equal(r, changes, z.Edit.Changes)
}

func (r *trial) lookUp(member string, i int) {
	rank, score, found := r.z.Rank([]byte(member))
	same, alsoFound := r.z.Score([]byte(member))
	require.Equal(r, [2]bool{i >= 0, i >= 0}, [2]bool{found, alsoFound})
	if found {
		require.Equal(r, i, rank)
		got, third := r.z.At(i)
		require.Equal(r, r.model[i], pair{string(got), score})
		require.True(r, score == same && score == third)
	}
}

func (r *trial) queryScores() {
	low, high := ScoreBound{r.score(), r.IntN(2) == 0}, ScoreBound{r.score(), r.IntN(2) == 0}
	want := slices.DeleteFunc(slices.Clone(r.model), func(p pair) bool {
		return p.score < low.Score || p.score > high.Score ||
			low.Open && p.score == low.Score || high.Open && p.score == high.Score
	})
	from, to := r.z.ScoreRanks(low, high)
	require.Equal(r, len(want), to-from)
	reverse := r.IntN(2) == 0
	if reverse {
		slices.Reverse(want)
	}
	require.True(r, slices.Equal(want, collect(r.z, from, to, reverse)))
}

func TestMatchesModel(t *testing.T) {
	for _, members := range []int{4, 100, 260, 1000, 9000} {
		t.Run(strconv.Itoa(members), func(t *testing.T) {
			r := trial{T: t, Rand: rand.New(rand.NewPCG(1, uint64(members))), z: writable(), members: members}
			for i := range members / 2 {
				p := pair{strconv.Itoa(i + 1), r.score()}
				r.z.Set([]byte(p.member), p.score)
				r.model = append(r.model, p)
			}
			slices.SortFunc(r.model, comparePairs)
			for round := range 30 {
				var tx *valuetest.Transaction
				before := slices.Clone(r.model)
				if round%2 == 0 {
					tx = valuetest.Begin((*value.Value)(r.z))
				}
				for range r.IntN(200) {
					r.step()
				}
				if check(t, r.z, r.model); tx != nil {
					*r.z, r.model = ZSet(tx.Rollback()), before
					check(t, r.z, r.model)
				}
			}
		})
	}
}

func TestDeepTreeShrinksAndComesBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	z := filled(20_000, scattered)
	all := collect(z, 0, z.Len(), false)
	require.True(t, slices.IsSortedFunc(all, comparePairs))
	require.Equal(t, 2, checkNode(t, &z.large().tree, true))
	clone := ZSet{Large: z.Large.Clone()}

	tx, model := valuetest.Begin((*value.Value)(z)), slices.Clone(all)
	z.Set([]byte(model[0].member), -1)
	model[0].score = -1
	for len(model) > 0 {
		from := rng.IntN(len(model))
		model = slices.Delete(model, from, from+z.RemoveRange(from, from+1+rng.IntN(3000)))
		check(t, z, model)
	}
	require.Equal(t, new(large).Memory(), z.Large.Memory())
	check(t, &clone, all)
	*z = ZSet(tx.Rollback())
	check(t, z, all)
}

func TestLexRanks(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, n := range []int{0, 5, 100, 5000} {
		z, members := writable(), make([]string, n)
		for i := range members {
			members[i] = fmt.Sprintf("%05d", 2*i)
			z.Set([]byte(members[i]), float64(i/50))
		}
		bound := func() LexBound {
			return LexBound{fmt.Appendf(nil, "%05d", rng.IntN(2*n+1)), rng.IntN(2) == 0, (rng.IntN(9) - 4) / 4}
		}
		inside := func(member string, b LexBound, side int) bool {
			order := cmp.Or(-b.Infinite, strings.Compare(member, string(b.Member)))
			return order == side || order == 0 && !b.Open
		}
		for range 200 {
			low, high := bound(), bound()
			want := slices.DeleteFunc(slices.Clone(members), func(m string) bool {
				return !inside(m, low, 1) || !inside(m, high, -1)
			})
			from, to := z.LexRanks(low, high)
			require.True(t, slices.Equal(want, members[from:to]), "%+v %+v", low, high)
		}
	}
}

func TestBuilder(t *testing.T) {
	var b Builder
	sum := func(old, score float64) float64 { return old + score }
	for _, n := range []int{0, 1, maxPackedLen, maxPackedLen + 1, maxItems*maxChildren + 1} {
		model := make([]pair, n)
		for i := range model {
			model[i] = pair{strconv.Itoa(i), float64(i%7 + i%3)}
			require.True(t, b.Add([]byte(model[i].member), float64(i%7), sum))
		}
		for i, p := range model {
			require.False(t, b.Add([]byte(p.member), float64(i%3), sum))
			require.False(t, b.Add([]byte(p.member), 99, nil))
		}
		slices.SortFunc(model, comparePairs)
		z := b.Build()
		check(t, &z, model)
		require.Equal(t, n > maxPackedLen, z.Large != nil)
	}
}

func TestLongMemberMakesItLarge(t *testing.T) {
	z := writable()
	short, long := strings.Repeat("a", maxPackedMember), strings.Repeat("b", maxPackedMember+1)
	z.Set([]byte(short), 1)
	require.Nil(t, z.Large)
	z.Set([]byte(long), 2)
	require.NotNil(t, z.Large)
	check(t, z, []pair{{short, 1}, {long, 2}})
}

func TestSpecialScores(t *testing.T) {
	for _, n := range []int{1, 200} {
		z := filled(n, rising)
		require.Panics(t, func() { z.Set([]byte("nan"), math.NaN()) })
		require.Equal(t, n, z.Len())
		z.Set([]byte("zero"), math.Copysign(0, -1))
		score, _ := z.Score([]byte("zero"))
		require.Equal(t, z.Large != nil, math.Signbit(score))
	}
}

func TestScanAndRandomReachEveryMember(t *testing.T) {
	for _, n := range []int{10, 200} {
		z := filled(n, rising)
		var seen []pair
		for cursor, more := uint32(0), true; more; more = cursor != 0 {
			cursor = z.Scan(cursor, func(member []byte, score float64) { seen = append(seen, pair{string(member), score}) })
		}
		require.ElementsMatch(t, collect(z, 0, n, false), seen)

		picks := make([]int, n)
		for range 400 * n {
			_, score := z.Random()
			picks[int(score)]++
		}
		require.Greater(t, slices.Min(picks), 250)
		require.Less(t, slices.Max(picks), 550)
	}
}

func TestSampleIsDistinct(t *testing.T) {
	for _, n := range []int{10, 200} {
		z := filled(n, rising)
		for _, want := range []int{0, 3, n, n + 1} {
			var scores []float64
			for member, score := range z.Sample(want) {
				require.Equal(t, name(nil, int(score)), member)
				require.NotContains(t, scores, score)
				scores = append(scores, score)
			}
			require.Len(t, scores, min(want, n))
		}
	}
}

func TestRangeStopsWhenAsked(t *testing.T) {
	for _, n := range []int{10, 5000} {
		z := filled(n, rising)
		for reverse, want := range map[bool]float64{false: 1, true: float64(n - 2)} {
			for _, score := range z.Range(1, n-1, reverse) {
				require.Equal(t, want, score)
				break
			}
		}
	}
}

func TestOnlyNewItemsAllocate(t *testing.T) {
	for n, want := range map[int]float64{100: 0, 1000: 1} {
		z, member, sum := filled(n, rising), []byte("extra"), 0.0
		require.Equal(t, want, testing.AllocsPerRun(100, func() {
			z.Set(member, 5)
			z.Set(member, 1e6)
			from, to := z.ScoreRanks(ScoreBound{Score: 1e6}, ScoreBound{Score: math.Inf(1)})
			for _, score := range z.Range(from, to, true) {
				sum += score
			}
			z.RemoveRange(from, to)
		}))
	}
}

func TestMemory(t *testing.T) {
	const n = 50_000
	before := valuetest.Heap()
	z := filled(n, rising)
	for i := range n { // a sliding window
		z.RemoveRange(0, 1)
		z.Set(name(nil, n+i), rising(n+i))
	}
	used := valuetest.Heap() - before
	require.Less(t, used, 55*n)
	require.InEpsilon(t, used, z.Large.Memory(), 0.1)

	z.RemoveRange(100, n)
	require.Less(t, z.Large.Memory(), 100*200)
}

func TestLoadTakesAnyOrderAndStopsAtARepeat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		var members [][]byte
		var scores []float64
		want, got := ZSet{Edit: new(value.Edit)}, ZSet{Edit: new(value.Edit)}
		for i := range round % 150 {
			members, scores = append(members, fmt.Appendf(nil, "m%d", i)), append(scores, float64(i/3-round%2*random.IntN(9)))
			want.Set(members[i], scores[i])
		}
		distinct := len(members)
		if distinct > 0 {
			members, scores = append(members, members[random.IntN(distinct)]), append(scores, 1000)
		}
		require.Equal(t, distinct, got.Load(new(packed.Filter), members[:distinct], scores))
		require.Equal(t, want.Packed, got.Packed)
		require.Equal(t, distinct, got.Len())
		require.Equal(t, distinct, (&ZSet{Edit: new(value.Edit)}).Load(new(packed.Filter), members, scores))
	}
}
