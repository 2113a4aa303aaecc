package vm

import lua "github.com/yuin/gopher-lua"

// A run's first tables and closures are kept for the next run, with their storage if small.
const (
	maxRecycled       = 256 // Of each kind.
	maxRecycledItems  = 128
	maxRecycledFields = 64
)

type recycler struct {
	transient bool // Begin was called.
	recycling bool // New objects are spare ones.
	tables    spares[table]
	functions spares[function]
	upvalues  spares[upvalue]
	runTables []*table
}

// spares are empty objects, of which the run has taken the first few.
type spares[T any] struct {
	all  []*T
	lent int
}

func (p *spares[T]) take(recycling bool) *T {
	if !recycling || p.lent == len(p.all) {
		return p.create(recycling)
	}
	p.lent++
	return p.all[p.lent-1]
}

func (p *spares[T]) create(recycling bool) *T {
	object := new(T)
	if recycling && p.lent < maxRecycled {
		p.all, p.lent = append(p.all, object), p.lent+1
	}
	return object
}

// takeBack returns what the run has taken, for the caller to empty.
func (p *spares[T]) takeBack() []*T {
	lent := p.all[:p.lent]
	p.lent = 0
	return lent
}

func (r *recycler) newTable() *table {
	t := r.tables.take(r.recycling)
	t.Metatable = lua.LNil
	return t
}

// NewRunTable returns a table that every Reset empties. As a global, such as
// KEYS, it gives each run its own contents and costs no lookup.
func (s *State) NewRunTable() *lua.LTable {
	t := &table{Metatable: lua.LNil}
	s.runTables = append(s.runTables, t)
	return t.value()
}

func (r *recycler) recycle() {
	for _, t := range r.runTables {
		t.empty()
	}
	for _, t := range r.tables.takeBack() {
		t.empty()
	}
	for _, fn := range r.functions.takeBack() {
		forget(fn.Upvalues)
		fn.IsG, fn.run, fn.Proto, fn.Upvalues = false, nil, nil, fn.Upvalues[:0]
	}
	for _, u := range r.upvalues.takeBack() {
		*u = upvalue{}
	}
	r.recycling, r.transient = false, false
}

// stopRecycling lets the collector have this run's dead objects and what they hold.
func (r *recycler) stopRecycling() { *r = recycler{transient: r.transient, runTables: r.runTables} }

func (t *table) empty() {
	if cap(t.array) > maxRecycledItems {
		t.array = nil
	}
	forget(t.array)
	t.array = t.array[:0]
	if cap(t.entries) > 0 {
		t.emptyHashPart()
	}
	if !IsNil(t.Metatable) {
		t.Metatable = lua.LNil
	}
	t.hashBits, t.readOnly = 0, false
}

func (t *table) emptyHashPart() {
	if cap(t.entries) > maxRecycledFields {
		t.entries, t.index = nil, nil
	}
	forget(t.entries)
	t.entries, t.strdict, t.irregular = t.entries[:0], nil, false
}

// forget is clear for a few values, which take less time than a call to the runtime.
func forget[T any](values []T) {
	var zero T
	for i := len(values) - 1; i >= 0; i-- {
		values[i] = zero
	}
}
