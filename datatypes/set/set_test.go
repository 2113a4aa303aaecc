package set

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/number"
	"moonbase/datatypes/value"
)

type undoLog []func()

func (u *undoLog) Record(_ int, inverse func()) { *u = append(*u, inverse) }

// model is a set as a list, in the order of a small set.
type model struct {
	members []string
	hadText bool
}

func (m *model) add(member string) {
	m.members = append(m.members, member)
	if _, ok := number.ParseInt([]byte(member)); !ok {
		m.hadText = true
	}
	if !m.hadText {
		slices.SortFunc(m.members, func(a, b string) int {
			x, _ := strconv.Atoi(a)
			y, _ := strconv.Atoi(b)
			return cmp.Compare(x, y)
		})
	}
}

func (m *model) delete(i int) {
	m.members = slices.Delete(m.members, i, i+1)
	m.hadText = m.hadText && len(m.members) > 0
}

// step makes one random change to both the set and the model.
func (m *model) step(t *testing.T, rng *rand.Rand, s *Set, member string) {
	i := slices.Index(m.members, member)
	require.True(t, s.Has([]byte(member)) == (i >= 0))
	before, changes := len(m.members), s.Edit.Changes
	switch op := rng.IntN(10); {
	case op < 7:
		require.True(t, s.Add([]byte(member)) == (i < 0))
		if i < 0 {
			m.add(member)
		}
	case op < 9:
		require.True(t, s.Delete([]byte(member)) == (i >= 0))
		if i >= 0 {
			m.delete(i)
		}
	case before > 0:
		m.delete(slices.Index(m.members, string(s.Pop([]byte("x"))[1:])))
	}
	if len(m.members) != before {
		changes++
	}
	require.True(t, s.Edit.Changes == changes)
}

func (m *model) check(t *testing.T, s *Set) {
	t.Helper()
	want, got := slices.Clone(m.members), []string{}
	for _, member := range slices.Collect(s.All()) {
		got = append(got, string(member))
	}
	if s.Large != nil {
		slices.Sort(want)
		slices.Sort(got)
	}
	require.True(t, slices.Equal(want, got), "want %q\ngot %q", want, got)
	require.Equal(t, len(want), s.Len())
	require.Equal(t, len(want) == 0, len(s.Packed) == 0 && (s.Large == nil || s.Large.Empty()))
}

func TestAgainstModel(t *testing.T) {
	var edges []string
	for shift := 0; shift < 64; shift += 8 {
		n := math.MaxInt64 >> shift
		edges = append(edges, strconv.Itoa(n), strconv.Itoa(-n-1), strconv.Itoa(n+1), strconv.Itoa(-n-2))
	}
	var many []string
	for i := range 1200 {
		many = append(many, strconv.Itoa(i*i-5000))
	}
	for name, w := range map[string]struct {
		members       []string
		runs, batches int
	}{
		"integers":    {edges, 60, 6},
		"mixed":       {[]string{"3", "-1", "200", "70000", "0", "-0", "+3", "03", "", "\xff\xff"}, 60, 20},
		"long member": {[]string{"2", "1", strings.Repeat("a", 64), strings.Repeat("b", 65)}, 60, 10},
		"large":       {many, 1, 300},
		"large text":  {append(many[:300:300], "a", "b", "c"), 2, 100},
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(3, 4))
			for range w.runs {
				s, m := new(Set), model{}
				for range w.batches {
					saved, savedModel := Set{Packed: slices.Clone(s.Packed), Large: s.Large}, model{slices.Clone(m.members), m.hadText}
					var log undoLog
					mode := rng.IntN(3)
					if s.Edit = new(value.Edit); mode > 0 {
						s.Edit.Undo = &log
					}
					for range rng.IntN(min(len(w.members), 30)) + 1 {
						m.step(t, rng, s, w.members[rng.IntN(len(w.members))])
					}
					if mode == 2 {
						for _, inverse := range slices.Backward(log) {
							inverse()
						}
						*s, m = saved, savedModel
					}
					m.check(t, s)
				}
				if s.Large != nil {
					clone := &Set{Large: s.Large.Clone()}
					for s.Edit = new(value.Edit); s.Len() > 0; {
						s.Pop(nil)
					}
					m.check(t, clone)
					require.Equal(t, tableBytes, s.Large.Memory())
				}
			}
		})
	}
}

func name(prefix string, i int) []byte { return strconv.AppendInt([]byte(prefix), int64(i), 10) }

func filled(prefix string, n int) *Set {
	s := &Set{Edit: new(value.Edit)}
	for i := range n {
		s.Add(name(prefix, i))
	}
	return s
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		set    *Set
		member string
		large  bool
	}{
		{filled("", 511), "-1", false},
		{filled("", 512), "-1", true},
		{filled("", 127), "a", false},
		{filled("", 128), "a", true},
		{filled("m", 127), "1", false},
		{filled("m", 128), "1", true},
		{filled("", 0), strings.Repeat("a", 64), false},
		{filled("", 0), strings.Repeat("a", 65), true},
	} {
		require.True(t, c.set.Add([]byte(c.member)))
		require.Equal(t, c.large, c.set.Large != nil, "%d members, the last %q", c.set.Len(), c.member)
	}
	s := filled("", 0)
	s.Reserve(512)
	require.Nil(t, s.Large)
	s.Reserve(1 << 60)
	require.Less(t, s.Large.Memory(), 40<<20)
}

func TestScanWhileChanging(t *testing.T) {
	for _, n := range []int{10, 3000} {
		s := filled("", n)
		seen := map[string]int{}
		for cursor, extra := uint32(0), 0; ; extra += 2 {
			if cursor = s.Scan(cursor, func(member []byte) { seen[string(member)]++ }); cursor == 0 {
				break
			}
			s.Add(name("extra", extra))
			s.Add(name("extra", extra+1))
			s.Delete(name("extra", extra))
		}
		for i := range n {
			require.Equal(t, 1, seen[strconv.Itoa(i)])
		}
	}
}

func TestRandomPicks(t *testing.T) {
	for _, s := range []*Set{filled("", 8), filled("m", 8), filled("m", 130)} {
		const each = 100
		counts := map[string][2]int{}
		tally := func(member []byte, column int) {
			c := counts[string(member)]
			c[column]++
			counts[string(member)] = c
		}
		for range each * s.Len() / 2 {
			tally(s.Random(), 0)
			tally(s.Random(), 0)
			for member := range s.Sample(2) {
				tally(member, 1)
			}
		}
		require.Len(t, counts, s.Len())
		for _, c := range counts {
			require.InDeltaSlice(t, []int{each, each}, c[:], 75)
		}
		for _, n := range []int{0, 1, 7, 129, 1 << 60} {
			sample := slices.SortedFunc(s.Sample(n), slices.Compare)
			require.Len(t, sample, min(n, s.Len()))
			require.Len(t, slices.CompactFunc(sample, slices.Equal), len(sample))
		}
	}
}
