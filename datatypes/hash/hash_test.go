package hash

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

type undoLog []func()

func (u *undoLog) Record(_ int, inverse func()) { *u = append(*u, inverse) }

type row struct {
	field, val string
	deadline   int64
}

// model is a hash as a list, in the order of a small hash.
type model []row

func (m model) index(field string) int {
	return slices.IndexFunc(m, func(r row) bool { return r.field == field })
}

func (m model) without(field string) model {
	if i := m.index(field); i >= 0 {
		return slices.Delete(m, i, i+1)
	}
	return m
}

// with moves r to the place that its deadline gives it.
func (m model) with(r row) model {
	m = m.without(r.field)
	i := slices.IndexFunc(m, func(o row) bool { return o.deadline == 0 || o.deadline >= r.deadline })
	if i < 0 || r.deadline == 0 {
		i = len(m)
	}
	return slices.Insert(m, i, r)
}

func rows(h *Hash) (m model) {
	for field, val := range h.All() {
		m = append(m, row{string(field), string(val), h.Deadline(field)})
	}
	return m
}

func check(t *testing.T, h *Hash, want model) {
	t.Helper()
	got := rows(h)
	var fields model
	for f := range h.Fields {
		fields = append(fields, row{string(f.Name), string(f.Value), f.Deadline})
	}
	if !h.small() {
		byField := func(a, b row) int { return strings.Compare(a.field, b.field) }
		slices.SortFunc(got, byField)
		slices.SortFunc(fields, byField)
		want = slices.SortedFunc(slices.Values(want), byField)
	}
	require.True(t, slices.Equal(want, got), "want %v\ngot %v", want, got)
	require.True(t, slices.Equal(want, fields), "want %v\ngot %v", want, fields)
	require.Equal(t, len(want), h.Len())
	var earliest int64
	for _, r := range want {
		if r.deadline != 0 && (earliest == 0 || r.deadline < earliest) {
			earliest = r.deadline
		}
	}
	require.Equal(t, earliest, h.NextExpiry())
	require.Equal(t, len(want) == 0, len(h.Packed) == 0 && (h.Large == nil || h.Large.Empty()))
}

type workload struct {
	fields, maxValue int
	deadlines        bool
	runs, batches    int
}

// step makes one random change to both the hash and the model.
func (w workload) step(t *testing.T, rng *rand.Rand, h *Hash, m model) model {
	r := row{field: strings.TrimPrefix(strconv.Itoa(rng.IntN(w.fields)), "0")}
	field, i := []byte(r.field), m.index(r.field)
	if i >= 0 {
		r = m[i]
	}
	val, found := h.Get(field)
	require.True(t, found == (i >= 0) && string(val) == r.val)
	before, changes := h.Edit.Changes, 0
	switch op := rng.IntN(20); {
	case op < 12:
		r.val = strings.Repeat(string(rune('a'+op)), max(0, w.maxValue-rng.IntN(3)*rng.IntN(3)))
		set := h.SetKeepingDeadline
		if op < 6 {
			set, r.deadline = h.Set, 0
		}
		require.True(t, set(field, []byte(r.val)) != found)
		if changes = 1; found && r.deadline == m[i].deadline {
			m[i] = r
		} else {
			m = m.with(r)
		}
	case op < 14:
		require.True(t, h.Delete(field) == found)
		if m = m.without(r.field); found {
			changes = 1
		}
	case op < 19 && w.deadlines:
		deadline := rng.Int64N(10)
		changed := found && (deadline != 0 || r.deadline != 0)
		require.True(t, h.SetDeadline(field, deadline) == changed)
		if r.deadline = deadline; changed {
			m, changes = m.with(r), 1
		}
	default:
		now := rng.Int64N(4)
		h.RemoveExpired(now, h.Len(), func(field []byte) {
			changes++
			deadline := m[m.index(string(field))].deadline
			require.True(t, deadline == m[0].deadline && deadline != 0 && deadline < now)
			m = m.without(string(field))
		})
		require.True(t, len(m) == 0 || m[0].deadline == 0 || m[0].deadline >= now)
	}
	require.True(t, h.Edit.Changes == before+changes)
	return m
}

func TestAgainstModel(t *testing.T) {
	for name, w := range map[string]workload{
		"tiny":                 {3, 2, false, 5, 30},
		"tiny with deadlines":  {6, 2, true, 20, 30},
		"long values":          {6, 65, true, 100, 3},
		"too many bytes":       {560, 64, false, 1, 250},
		"large":                {1000, 4, false, 1, 250},
		"large with deadlines": {1000, 4, true, 1, 250},
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for range w.runs {
				h, m := new(Hash), model(nil)
				for range w.batches {
					saved, savedModel, wasSmall := *h, slices.Clone(m), h.small()
					saved.Packed = slices.Clone(h.Packed)
					var log undoLog
					mode := rng.IntN(3)
					if h.Edit = new(value.Edit); mode > 0 {
						h.Edit.Undo = &log
					}
					for range rng.IntN(min(w.fields, 40)) + 1 {
						m = w.step(t, rng, h, m)
					}
					if mode == 2 {
						for _, inverse := range slices.Backward(log) {
							inverse()
						}
						*h, m = saved, savedModel
						require.Equal(t, wasSmall, h.small())
					}
					check(t, h, m)
				}
				if w.maxValue <= maxSmallBytes {
					require.Equal(t, w.fields < 1000, h.small())
				}
				checkClone(t, h, m)
			}
		})
	}
}

func checkClone(t *testing.T, h *Hash, m model) {
	if h.Large == nil {
		return
	}
	clone := &Hash{Large: h.Large.Clone()}
	h.Edit = new(value.Edit)
	for _, r := range m {
		h.Set([]byte(r.field), make([]byte, len(r.val)))
		h.Delete([]byte(r.field))
	}
	check(t, clone, m)
	check(t, h, nil)
	require.Equal(t, tableBytes+8*cap(h.table().order), h.Large.Memory())
}

func name(i int) []byte { return strconv.AppendInt([]byte("field:"), int64(i), 10) }

func filled(n int) *Hash {
	h := &Hash{Edit: new(value.Edit)}
	for i := range n {
		h.Set(name(i), name(i))
	}
	return h
}

func TestLimits(t *testing.T) {
	h := filled(512)
	require.Nil(t, h.Large)
	h.Set(name(0), make([]byte, 64))
	require.Nil(t, h.Large)
	h.Set(name(512), nil)
	require.False(t, h.small())

	h = filled(0)
	h.Reserve(512)
	require.Nil(t, h.Large)
	h.Reserve(1 << 60)
	require.Less(t, h.Large.Memory(), 40<<20)
}

func TestScanWhileChanging(t *testing.T) {
	for _, n := range []int{10, 3000} {
		h := filled(n)
		seen := map[string]int{}
		for cursor, extra := uint32(0), n; ; extra += 2 {
			if cursor = h.Scan(cursor, func(field, _ []byte) { seen[string(field)]++ }); cursor == 0 {
				break
			}
			h.Set(name(extra), nil)
			h.Set(name(extra+1), nil)
			h.Set(name(extra%n), nil)
			h.Delete(name(extra))
		}
		for i := range n {
			require.Equal(t, 1, seen[string(name(i))])
		}
	}
}

func TestRandomPicks(t *testing.T) {
	timed := filled(8)
	timed.SetDeadline(name(3), 1)
	for _, h := range []*Hash{filled(8), timed, filled(520)} {
		const each = 100
		single, sampled := map[string]int{}, map[string]int{}
		for range each * h.Len() {
			field, val := h.Random()
			require.True(t, string(field) == string(val))
			single[string(field)]++
		}
		for range each * h.Len() / 4 {
			for field := range h.Sample(4) {
				sampled[string(field)]++
			}
		}
		for field := range h.All() {
			require.InDelta(t, each, single[string(field)], 75)
			require.InDelta(t, each, sampled[string(field)], 75)
		}
		for _, n := range []int{0, 1, 7, 30, 519, 1 << 60} {
			distinct := map[string]bool{}
			for field, val := range h.Sample(n) {
				require.True(t, string(field) == string(val) && !distinct[string(field)])
				distinct[string(field)] = true
			}
			require.Len(t, distinct, min(n, h.Len()))
		}
	}
}

func TestOverwriteWithoutUndoDoesNotAllocate(t *testing.T) {
	for _, h := range []*Hash{filled(3), filled(600)} {
		field, val := name(1), name(2)
		require.Zero(t, testing.AllocsPerRun(10, func() { h.Set(field, val); h.Get(field) }))
	}
}
