package list

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
	"moonbase/datatypes/value/valuetest"
)

func filled(n int, element []byte) *List {
	l := &List{Edit: new(value.Edit)}
	for range n {
		l.Push(Tail, element)
	}
	return l
}

func equal(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func check(t *testing.T, l *List, model [][]byte) {
	t.Helper()
	require.Equal(t, len(model), l.Len())
	require.True(t, equal(model, slices.Collect(l.Walk(Head, 0, math.MaxInt))))
	if l.Large == nil {
		require.Equal(t, len(model) == 0, len(l.Packed) == 0)
		return
	}
	d, index := l.deque(), 0
	require.Equal(t, len(model) == 0, d.Empty())
	require.Equal(t, capacity(d.chunks), d.held)
	require.Equal(t, d.held, capacity(d.slots), "a vacated slot keeps its buffer alive")
	for _, c := range d.chunks {
		if c.count == 0 || c.count > 1 && c.size() > maxChunk || c.position-d.chunks[0].position != index {
			t.Fatalf("broken chunk at index %d: %d elements, %d bytes", index, c.count, c.size())
		}
		index += c.count
	}
}

// trial applies the same random steps to a list and to a slice.
type trial struct {
	*testing.T
	*rand.Rand
	l     *List
	model [][]byte
	pool  [][]byte // the elements to choose from
}

func (r *trial) element() []byte { return r.pool[r.IntN(len(r.pool))] }

// from runs f on the model as seen from one end.
func (r *trial) from(end End, f func()) {
	if end == Tail {
		slices.Reverse(r.model)
		defer func() { slices.Reverse(r.model) }()
	}
	f()
}

func (r *trial) step(burst int) {
	l, end, element := r.l, End(r.IntN(2) == 0), r.element()
	i, n, changes := r.IntN(len(r.model)+1), r.IntN(burst+1), l.Edit.Changes
	switch op := r.IntN(10); {
	case op < 2:
		elements := make([][]byte, n)
		for j := range elements {
			elements[j] = r.element()
		}
		l.Push(end, elements...)
		r.from(!end, func() { r.model = append(r.model, elements...) })
		changes += n
	case op < 4:
		l.Drop(end, n)
		n = min(n, len(r.model))
		r.from(end, func() { r.model = r.model[n:] })
		changes += n
	case op < 6:
		l.Insert(i, element)
		r.model = slices.Insert(r.model, i, element)
		changes++
	case op < 7 && i < len(r.model):
		l.Set(i, element)
		r.model[i] = element
		changes++
	case op < 8:
		limit, removed := r.IntN(5), 0
		r.from(end, func() {
			r.model = slices.DeleteFunc(r.model, func(e []byte) bool {
				remove := bytes.Equal(e, element) && (limit == 0 || removed < limit)
				if remove {
					removed++
				}
				return remove
			})
		})
		require.Equal(r, removed, l.Remove(end, element, limit))
		changes += removed
	case i < len(r.model):
		require.True(r, bytes.Equal(r.model[i], l.At(i)))
		r.from(end, func() {
			require.True(r, bytes.Equal(r.model[0], l.Peek(end)))
			require.True(r, equal(r.model[i:min(i+n, len(r.model))], slices.Collect(l.Walk(end, i, n))))
		})
	}
	require.Equal(r, changes, l.Edit.Changes)
}

func TestMatchesModel(t *testing.T) {
	for name, shape := range map[string]struct {
		burst int
		sizes []int
	}{
		"packed": {2, []int{0, 1, 5}},
		"border": {40, []int{0, 3, 30}},
		"long":   {400, []int{0, 1, 10, 40}},
		"wide":   {20, []int{1, 127, 128, 254, 255, 256, 2000}},
		"huge":   {6, []int{0, 9, 300, 4000, maxChunk, 40_000}},
	} {
		t.Run(name, func(t *testing.T) {
			r := trial{T: t, Rand: rand.New(rand.NewPCG(1, uint64(shape.burst))), l: filled(0, nil)}
			for _, size := range shape.sizes {
				for _, b := range []byte{0, 'a', wide} {
					r.pool = append(r.pool, bytes.Repeat([]byte{b}, size))
				}
			}
			for round := range 100 {
				var tx *valuetest.Transaction
				before := slices.Clone(r.model)
				var frozen List
				if r.l.Large != nil && round%3 == 0 { // A copy must not see what follows, on either side.
					if frozen.Large = r.l.Large.Clone(); round%9 == 0 {
						frozen.Large, r.l.Large = r.l.Large, frozen.Large
					}
				}
				if round%2 == 0 {
					tx = valuetest.Begin((*value.Value)(r.l))
				}
				for range r.IntN(60) {
					r.step(shape.burst)
					check(t, r.l, r.model)
				}
				if tx != nil {
					*r.l, r.model = List(tx.Rollback()), slices.Clone(before)
					check(t, r.l, r.model)
				}
				if frozen.Large != nil {
					check(t, &frozen, before)
				}
			}
		})
	}
}

func TestCloneIsIndependent(t *testing.T) {
	l := filled(3000, []byte("old"))
	clone := List{Large: l.Large.Clone(), Edit: new(value.Edit)}
	l.Set(5, []byte("new"))
	clone.Push(Head, []byte("old"))
	check(t, &clone, slices.Repeat([][]byte{[]byte("old")}, 3001))
	require.Equal(t, "new", string(l.At(5)))
}

func TestWalkStopsWhenAsked(t *testing.T) {
	for _, n := range []int{10, 1000} {
		l, visits := filled(n, nil), 0
		for _, end := range []End{Head, Tail} {
			for range l.Walk(end, 0, n) {
				visits++
				break
			}
		}
		require.Equal(t, 2, visits)
	}
}

func TestUndoKeepsOnlyWhatChanged(t *testing.T) {
	l := filled(50_000, []byte("0123456789"))
	tx := valuetest.Begin((*value.Value)(l))
	for i := range 10 {
		l.Set(i*5000, []byte("x"))
	}
	require.Equal(t, 10, l.Remove(Tail, []byte("x"), 0))
	l.Drop(Head, 3)
	require.Less(t, tx.Held, 500)
}

func TestQueueDoesNotAllocate(t *testing.T) {
	element := []byte("0123456789")
	for _, n := range []int{10, 200, 20_000} {
		l, size := filled(n, element), 0
		require.Zero(t, testing.AllocsPerRun(5000, func() {
			l.Push(Head, element)
			for e := range l.Walk(Tail, 0, 1) {
				size += len(e)
			}
			l.Drop(Tail, 1)
		}))
	}
}

func TestMemoryFollowsContent(t *testing.T) {
	const n = 20_000
	element, other := []byte("0123456789"), []byte("abcdefghij")
	for name, churn := range map[string]func(l *List){
		"queue": func(l *List) {
			for range 3 * n {
				l.Push(Head, element)
				l.Drop(Tail, 1)
			}
		},
		"inserts": func(l *List) {
			for i := range n {
				l.Insert(i*7919%l.Len(), element)
			}
		},
		"removal": func(l *List) {
			for i := range n - n/100 {
				l.Set(i+i/99, other)
			}
			l.Remove(Head, other, 0)
		},
		"huge elements that leave": func(l *List) {
			for i := range 50 {
				l.Set(i*400, make([]byte, 100_000))
				l.Set(i*400, element)
			}
		},
		"rollbacks": func(l *List) {
			tx := valuetest.Begin((*value.Value)(l))
			for range n {
				l.Drop(Head, 1)
			}
			*l = List(tx.Rollback())
		},
		"trim": func(l *List) { l.Drop(Head, n-10) },
	} {
		t.Run(name, func(t *testing.T) {
			l := filled(n, element)
			churn(l)
			require.Less(t, l.Large.Memory(), 2*l.Len()*encodedSize(element)+3*maxChunk)
			require.Less(t, len(l.deque().chunks), l.Len()/100+5)
		})
	}
}

func BenchmarkFillMillion(b *testing.B) {
	for _, size := range []int{10, 100} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			var l *List
			before := valuetest.Heap()
			for b.Loop() {
				l = filled(1_000_000, make([]byte, size))
			}
			b.ReportMetric(float64(valuetest.Heap()-before)/float64(l.Len()), "B/element")
		})
	}
}

func BenchmarkMillion(b *testing.B) {
	element := []byte("0123456789")
	l := filled(1_000_000, element)
	for name, op := range map[string]func(){
		"queue": func() { l.Push(Head, element); l.Peek(Tail); l.Drop(Tail, 1) },
		"index": func() { l.At(rand.IntN(l.Len())) },
		"set":   func() { l.Set(rand.IntN(l.Len()), element) },
		"range100": func() {
			for range l.Walk(Head, 0, 100) {
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				op()
			}
		})
	}
}

// The memory is mapped, so only the pages at the two ends are ever touched.
func TestAnElementMayBeLongerThan32BitsCount(t *testing.T) {
	const length = 1<<32 + 300
	buf, err := syscall.Mmap(-1, 0, length+2*wideSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, syscall.Munmap(buf)) })
	frameWide(buf)
	c := chunk{buf: buf, count: 1}
	element, end := c.after(0)
	require.Equal(t, [2]int{length, len(buf)}, [2]int{len(element), end})
	element, start := c.before(end)
	require.Equal(t, [2]int{length, 0}, [2]int{len(element), start})
}
