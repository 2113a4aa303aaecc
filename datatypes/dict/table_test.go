package dict

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func item(i int) Item { return NewItem(strconv.AppendInt([]byte("key:"), int64(i), 10), nil) }

func add(t *Table[Item], it Item)      { t.Add(Hash(it.Key()), it) }
func remove(t *Table[Item], it Item)   { t.Delete(Hash(it.Key()), it) }
func get(t *Table[Item], it Item) Item { return t.Get(Hash(it.Key()), it.Key()) }

func filled(n int) *Table[Item] {
	table := new(Table[Item])
	for i := range n {
		add(table, item(i))
	}
	return table
}

func scan(table *Table[Item], visit func(Item)) {
	for cursor := table.Scan(0, visit); cursor != 0; {
		cursor = table.Scan(cursor, visit)
	}
}

// The table swells and drains while scans run, one step between changes.
func TestAgainstModel(t *testing.T) {
	for _, keys := range []int{5, 40, 700, 12000} {
		rng := rand.New(rand.NewPCG(1, uint64(keys)))
		var table Table[Item]
		model := map[string]Item{}
		var cursor uint32
		owed, seen := map[string]bool{}, map[string]bool{}
		for _, addPercent := range []int{95, 50, 0, 80, 2} {
			for step := range max(3*keys, 1000) {
				it := item(rng.IntN(keys))
				key := string(it.Key())
				old := get(&table, it)
				if old != model[key] {
					t.Fatalf("Get(%s) is wrong", key)
				}
				switch adding := rng.IntN(100) < addPercent; {
				case adding && old.None():
					add(&table, it)
					model[key] = it
				case adding:
					table.Replace(Hash(it.Key()), old, it)
					model[key] = it
				case !old.None():
					remove(&table, old)
					delete(model, key)
					delete(owed, key)
				}
				if step%5 != 0 {
					continue
				}
				last := cursor
				next := table.Scan(cursor, func(it Item) {
					key, position := string(it.Key()), Position(Hash(it.Key()))
					if seen[key] || model[key] != it || position < cursor {
						t.Fatalf("Scan should not visit %s", key)
					}
					seen[key], last = true, max(last, position)
					delete(owed, key)
				})
				if cursor = next; cursor != 0 {
					require.Less(t, last, cursor)
					continue
				}
				require.Empty(t, owed)
				clear(seen)
				for key := range model {
					owed[key] = true
				}
			}
			require.Equal(t, len(model), table.Len())
			all := slices.Collect(table.All())
			require.Len(t, all, len(model))
			for _, it := range all {
				require.True(t, model[string(it.Key())] == it)
			}
		}
	}
}

func TestScanFromAnyCursor(t *testing.T) {
	table := filled(4000)
	for _, from := range []uint32{1, 12345678, 1 << 31, 1<<32 - 1} {
		want := 0
		for it := range table.All() {
			if Position(Hash(it.Key())) >= from {
				want++
			}
		}
		for cursor := from; cursor != 0; {
			cursor = table.Scan(cursor, func(Item) { want-- })
		}
		require.Zero(t, want)
	}
}

// Going in the order of the hashes makes both tables as lopsided as they can be.
func TestMoveInScanOrder(t *testing.T) {
	const n = 20000
	from, to := filled(n), new(Table[Item])
	scan(from, func(it Item) {
		remove(from, it)
		add(to, it)
		if from.Len() == 100 {
			require.Less(t, from.Memory(), 10000)
			require.False(t, get(from, from.Random()).None())
		}
	})
	require.Zero(t, *from)
	require.True(t, from.Random().None())
	require.Equal(t, n, to.Len())
	for i := range n {
		require.False(t, get(to, item(i)).None())
	}
}

func TestRandomIsFair(t *testing.T) {
	for _, n := range []int{20, 6000} {
		table := filled(n)
		for i := range n { // thin out one half of the positions
			if it := get(table, item(i)); i%8 != 0 && Position(Hash(it.Key())) < 1<<31 {
				remove(table, it)
			}
		}
		const each = 50
		picks := map[Item]float64{}
		for range each * table.Len() {
			picks[table.Random()]++
		}
		chiSquare := 0.0
		for it := range table.All() {
			chiSquare += (picks[it] - each) * (picks[it] - each) / each
		}
		require.Less(t, chiSquare, 1.2*float64(table.Len())+70)
	}
}

func TestMemory(t *testing.T) {
	const n = 40000
	var table Table[Item]
	perEntry := 0.0
	for i := range n {
		add(&table, item(i))
		perEntry += float64(table.Memory()) / float64(i+1) / n
	}
	require.Less(t, perEntry, 13.5)
	for i := range 2 * n {
		remove(&table, get(&table, item(i)))
		add(&table, item(n+i))
	}
	require.Less(t, table.Memory(), 17*n)
}

func TestReserve(t *testing.T) {
	for _, n := range []int{1, 100, 1275, 20000} {
		var table Table[Item]
		table.Reserve(n)
		reserved := table.Memory()
		for i := range n {
			add(&table, item(i))
		}
		require.InEpsilon(t, reserved, table.Memory(), 0.05)
		table.Reserve(2 * n)
		scan(&table, func(it Item) { remove(&table, it); n-- })
		require.Zero(t, n)
		require.Zero(t, table.Memory())
	}
}

func TestItem(t *testing.T) {
	sizes := []int{0, 1, 6, 14, 127, 128, 16383, 16384, 1 << 21}
	for _, k := range sizes {
		for _, p := range sizes {
			key, payload := bytes.Repeat([]byte{0xff}, k), bytes.Repeat([]byte{0x80}, p)
			it := NewItem(key, payload)
			require.True(t, bytes.Equal(key, it.Key()) && bytes.Equal(payload, it.Payload()))
			require.InDelta(t, k+p, it.Memory(), float64(k+p)/8+24)
		}
	}
}

func TestACloneChangesByItself(t *testing.T) {
	for _, size := range []int{0, 5, 10_000} {
		var table Table[Item]
		keys := make([][]byte, size)
		for i := range keys {
			keys[i] = []byte(strconv.Itoa(i))
			table.Add(Hash(keys[i]), NewItem(keys[i], nil))
		}
		clone := table.Clone()
		clone.ReplaceAll(func(item Item) Item { return NewItem(item.Key(), []byte("copy")) })
		for _, key := range keys {
			item := clone.GetByHash(Hash(key))
			require.Equal(t, "copy", string(item.Payload()))
			clone.Delete(Hash(key), item)
		}
		require.Zero(t, clone.Memory())
		require.Equal(t, size, table.Len())
		for _, key := range keys {
			require.Empty(t, table.Get(Hash(key), key).Payload())
		}
	}
}
