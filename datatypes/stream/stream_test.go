package stream

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

type undoLog []func()

func (u *undoLog) Record(_ int, inverse func()) { *u = append(*u, inverse) }

func pairs(words ...string) (fields [][]byte) {
	for _, w := range words {
		fields = append(fields, []byte(w))
	}
	return fields
}

// filled returns a stream of the entries 1-0 to n-0, ten to a node.
func filled(n uint64) *Stream {
	s := &Stream{Edit: &value.Edit{}}
	for ms := uint64(1); ms <= n; ms++ {
		s.Add(ID{Ms: ms}, pairs("f", "v"), NodeSize{Entries: 10})
	}
	return s
}

// model is a stream kept in the plainest way. Pending entries are in the order
// they were set.
type model struct {
	History
	ids     []ID
	fields  map[ID]string
	last    map[string]ID
	pending map[string][]modelPending
}

type modelPending struct {
	id    ID
	owner string
	at    int64
}

func (m model) clone() model {
	m.ids, m.fields, m.last, m.pending = slices.Clone(m.ids), maps.Clone(m.fields), maps.Clone(m.last), maps.Clone(m.pending)
	for g, list := range m.pending {
		m.pending[g] = slices.Clone(list)
	}
	return m
}

func (m *model) ack(g string, id ID) bool {
	before := len(m.pending[g])
	m.pending[g] = slices.DeleteFunc(m.pending[g], func(p modelPending) bool { return p.id == id })
	return len(m.pending[g]) < before
}

func (m *model) setPending(g string, p modelPending) {
	m.ack(g, p.id)
	m.pending[g] = append(m.pending[g], p)
}

func (m *model) remove(id ID, refs RefPolicy) Outcome {
	for g, last := range m.last {
		pending := slices.ContainsFunc(m.pending[g], func(p modelPending) bool { return p.id == id })
		if refs == Acked && (pending || last.Less(id)) {
			return StillReferenced
		} else if refs == DelRef {
			m.ack(g, id)
		}
	}
	i := slices.Index(m.ids, id)
	if i < 0 {
		return NotFound
	}
	m.ids = slices.Delete(m.ids, i, i+1)
	return Deleted
}

func text(e Entry) string {
	var words []string
	for name, value := range e.Fields() {
		words = append(words, string(name), string(value))
	}
	return fmt.Sprint(e.Pairs, words)
}

func (m *model) check(t *testing.T, s *Stream, start, end ID) {
	require.Equal(t, m.History, s.History())
	require.Equal(t, len(m.ids), s.Len())
	if len(m.ids) > 0 {
		require.Equal(t, [2]ID{m.ids[0], m.ids[len(m.ids)-1]}, [2]ID{s.FirstID(), s.TopID()})
	}
	want := slices.DeleteFunc(slices.Clone(m.ids), func(id ID) bool { return id.Less(start) || end.Less(id) })
	for _, reverse := range []bool{false, true} {
		var got []ID
		for e := range s.Range(start, end, reverse) {
			if got = append(got, e.ID); text(e) != m.fields[e.ID] {
				t.Fatalf("%v holds %s, want %s", e.ID, text(e), m.fields[e.ID])
			}
		}
		require.True(t, slices.Equal(want, got), "range %v..%v: got %v, want %v", start, end, got, want)
		slices.Reverse(want)
	}
	_, found := s.Get(start)
	require.Equal(t, slices.Contains(m.ids, start), found)

	memory := logOverhead
	s.log().nodes.Scan(func(s slot) bool { memory += s.node.memory(); return true })
	require.Equal(t, len(m.last), s.GroupCount())
	for g := range s.Groups() {
		m.checkGroup(t, g)
		memory += groupOverhead + 1 + g.ConsumerCount()*(consumerOverhead+1) + g.PendingCount()*pendingMemory
	}
	require.Equal(t, memory, s.log().Memory())
}

func (m *model) checkGroup(t *testing.T, g *Group) {
	require.Equal(t, m.last[g.Name()], g.Position().LastID)
	same := func(want []modelPending, got []Pending) {
		require.True(t, slices.EqualFunc(want, got, func(w modelPending, p Pending) bool {
			return w.id == p.ID && w.at == p.DeliveredAt && p.Consumer == g.Consumer([]byte(w.owner))
		}), "got %v, want %v", got, want)
	}
	want := slices.Clone(m.pending[g.Name()])
	slices.SortStableFunc(want, func(a, b modelPending) int { return int(a.at - b.at) })
	same(want, slices.Collect(g.PendingByIdle()))
	slices.SortFunc(want, func(a, b modelPending) int { return a.id.Compare(b.id) })
	same(want, slices.Collect(g.PendingRange(ID{}, MaxID, nil)))
	owned := 0
	for c := range g.Consumers() {
		own := slices.DeleteFunc(slices.Clone(want), func(p modelPending) bool { return p.owner != c.Name() })
		same(own, slices.Collect(g.PendingRange(ID{}, MaxID, c)))
		owned += c.PendingCount()
	}
	require.Equal(t, len(want)-owned, g.ReleasedCount())
}

func (m *model) someID(r *rand.Rand) ID {
	if len(m.ids) > 0 && r.IntN(4) > 0 {
		return m.ids[r.IntN(len(m.ids))]
	}
	return ID{r.Uint64N(m.LastID.Ms + 2), r.Uint64N(3)}
}

func (m *model) changeEntries(t *testing.T, r *rand.Rand, s *Stream) {
	id, refs := m.someID(r), RefPolicy(r.IntN(3))
	switch op := r.IntN(24); {
	case op < 17:
		id, _ = s.NextID(int64(m.LastID.Ms) + r.Int64N(2)*r.Int64N(300))
		words := []string{"a", strings.Repeat("v", r.IntN(2)*r.IntN(200)), []string{"b", "b", ""}[r.IntN(3)], id.String()}
		words = words[:4-2*(r.IntN(5)/4)]
		s.Add(id, pairs(words...), NodeSize{Entries: 5, Bytes: 400})
		m.ids, m.fields[id], m.LastID = append(m.ids, id), fmt.Sprint(len(words)/2, words), id
		m.EntriesAdded++
	case op < 21:
		want := m.remove(id, refs)
		require.Equal(t, want, s.Delete(id, refs))
		if want == Deleted && m.MaxDeletedID.Less(id) {
			m.MaxDeletedID = id
		}
	case op < 22:
		m.LastID = s.TopID()
		s.SetHistory(m.History)
	default:
		// With Acked, where a trim by length stops depends on the nodes.
		trim := Trim{ByID: refs == Acked || r.IntN(2) == 0, MinID: id, MaxLen: r.Int64N(40), Refs: refs}
		before := len(m.ids)
		for _, id := range slices.Clone(m.ids) {
			if trim.ByID && id.Less(trim.MinID) || !trim.ByID && int64(len(m.ids)) > trim.MaxLen {
				m.remove(id, refs)
			}
		}
		require.Equal(t, before-len(m.ids), s.Trim(trim))
	}
}

func (m *model) changeGroups(t *testing.T, r *rand.Rand, s *Stream) {
	name, owner, id, now := string(rune('g'+r.IntN(2))), string(rune('x'+r.IntN(3))), m.someID(r), 1+r.Int64N(5)
	if s.CreateGroup([]byte(name), Position{id, Unknown}) != nil {
		m.last[name] = id
	}
	g := s.Group([]byte(name))
	s.CreateConsumer(g, []byte(owner), now)
	c := g.Consumer([]byte(owner))
	switch op := r.IntN(30); {
	case op < 12:
		from, _ := g.Position().LastID.Next()
		for e := range s.Range(from, MaxID, false) {
			s.Deliver(g, c, e.ID, now, false)
			m.last[name] = e.ID
			if m.setPending(name, modelPending{e.ID, owner, now}); r.IntN(3) == 0 {
				break
			}
		}
	case op < 20:
		require.Equal(t, m.ack(name, id), s.Ack(g, id))
	case op < 24:
		s.SetPending(g, Pending{ID: id, Consumer: c, DeliveredAt: now})
		m.setPending(name, modelPending{id, owner, now})
	case op < 27:
		s.SetPending(g, Pending{ID: id, DeliveredAt: now})
		m.setPending(name, modelPending{id: id})
	case op < 29:
		before := len(m.pending[name])
		m.pending[name] = slices.DeleteFunc(m.pending[name], func(p modelPending) bool { return p.owner == owner })
		require.Equal(t, before-len(m.pending[name]), s.DeleteConsumer(g, c))
	default:
		s.DestroyGroup(g)
		delete(m.last, name)
		delete(m.pending, name)
	}
}

// groupState is the part of the groups that the model does not follow.
func groupState(s *Stream) (state []any) {
	for g := range s.Groups() {
		state = append(state, g.Position())
		for c := range g.Consumers() {
			state = append(state, c.Name(), c.Activity())
		}
	}
	return state
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 1))
		s := filled(0)
		s.Create()
		m := model{fields: map[ID]string{}, last: map[string]ID{}, pending: map[string][]modelPending{}}
		for range 150 {
			var undo undoLog
			s.Edit = &value.Edit{Undo: &undo}
			saved, groups, nodes, copied := m.clone(), groupState(s), s.Nodes(), &Stream{Large: s.Large.Clone()}
			for range 1 + r.IntN(12) {
				if r.IntN(3) > 0 {
					m.changeEntries(t, r, s)
				} else {
					m.changeGroups(t, r, s)
				}
			}
			m.check(t, s, m.someID(r), m.someID(r))
			saved.check(t, copied, ID{}, MaxID)
			require.Equal(t, len(undo) > 0, s.Edit.Changes > 0)
			if r.IntN(3) == 0 {
				for _, inverse := range slices.Backward(undo) {
					inverse()
				}
				m = saved
				m.check(t, s, ID{}, MaxID)
				require.Equal(t, groups, groupState(s))
				require.Equal(t, nodes, s.Nodes())
			}
		}
	}
}

func TestApproximateTrimRemovesWholeNodes(t *testing.T) {
	for _, c := range []struct {
		trim Trim
		want int
	}{
		{Trim{MaxLen: 55}, 40},
		{Trim{MaxLen: 55, Refs: DelRef}, 45},
		{Trim{MaxLen: 95}, 0},
		{Trim{MaxLen: 0, Limit: 35}, 30},
		{Trim{MaxLen: 0, Limit: 9}, 0},
		{Trim{ByID: true, MinID: ID{Ms: 20}}, 10},
		{Trim{ByID: true, MinID: ID{Ms: 21}}, 20},
	} {
		c.trim.Approximate = true
		require.Equal(t, c.want, filled(100).Trim(c.trim), "%+v", c.trim)
	}
}

func TestTrimAfterLoweringTheLastID(t *testing.T) {
	s := filled(1)
	s.Add(ID{Ms: 9}, pairs("f", "v"), DefaultNodeSize)
	s.Delete(ID{Ms: 9}, KeepRef)
	s.SetHistory(History{LastID: ID{Ms: 1}, EntriesAdded: 1})
	s.Add(ID{Ms: 2}, pairs("f", "v"), DefaultNodeSize)
	require.Equal(t, 2, s.Trim(Trim{ByID: true, MinID: ID{Ms: 3}}))
}

func TestLag(t *testing.T) {
	s := filled(5)
	g := s.CreateGroup([]byte("g"), Position{EntriesRead: Unknown})
	c := s.CreateConsumer(g, []byte("c"), 1)
	expect := func(read, lag int64) {
		t.Helper()
		got, known := s.Lag(g)
		if !known {
			got = Unknown
		}
		require.Equal(t, [2]int64{read, lag}, [2]int64{g.Position().EntriesRead, got})
	}
	expect(Unknown, 5)
	s.Deliver(g, c, ID{Ms: 1}, 1, true)
	s.Deliver(g, c, ID{Ms: 2}, 1, true)
	expect(2, 3)
	s.Delete(ID{Ms: 4}, KeepRef)
	expect(2, Unknown)
	s.Deliver(g, c, ID{Ms: 3}, 1, true)
	expect(Unknown, Unknown)
	s.Deliver(g, c, ID{Ms: 5}, 1, true)
	expect(5, 0)
}

func TestIDsAtTheEdges(t *testing.T) {
	next, _ := ID{1, math.MaxUint64}.Next()
	prev, _ := next.Prev()
	require.Equal(t, []ID{{2, 0}, {1, math.MaxUint64}}, []ID{next, prev})
	_, ok := ID{}.Prev()
	require.False(t, ok)

	s := filled(1)
	s.Add(MaxID, pairs("f", "v"), DefaultNodeSize)
	require.Equal(t, MaxID, slices.Collect(s.Range(MaxID, MaxID, false))[0].ID)
	_, ok = s.NextID(5)
	require.False(t, ok)
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	s, fields, name := filled(1000), pairs("f", "v"), []byte("g")
	g := s.CreateGroup(name, Position{})
	c := s.CreateConsumer(g, name, 1)
	s.SetPending(g, Pending{ID: ID{Ms: 1}, Consumer: c})
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		id, _ := s.NextID(1)
		s.Add(id, fields, DefaultNodeSize)
		s.Trim(Trim{MaxLen: 1000})
		for e := range s.Range(id, MaxID, true) {
			s.Deliver(s.Group(name), g.Consumer(name), e.ID, 1, false)
		}
		s.Ack(g, id)
	}))
}

func BenchmarkAdd(b *testing.B) {
	s, fields := filled(0), pairs("sensor", "1234", "temperature", "19.8")
	b.ReportAllocs()
	for i := int64(0); b.Loop(); i++ {
		id, _ := s.NextID(i >> 8)
		s.Add(id, fields, DefaultNodeSize)
	}
}

func TestNoSettingLetsANodeOutgrowASnapshot(t *testing.T) {
	for _, size := range []NodeSize{{}, {Bytes: math.MaxInt}} {
		require.True(t, size.hasRoom(1, MaxEntrySize-1))
		require.False(t, size.hasRoom(1, MaxEntrySize))
	}
}
