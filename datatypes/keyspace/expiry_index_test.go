package keyspace

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
)

func TestTheExpiryIndexVisitsAllThatIsDue(t *testing.T) {
	free := newFreeLists()
	random := rand.New(rand.NewPCG(1, 2))
	var a expiryIndex
	var live []*entry
	for now := int64(1); now < 6000; now++ {
		for range random.IntN(8) * int(now/1000+1) % 7 { // The list grows and shrinks by turns.
			key := make([]byte, random.IntN(2)*300) // A long key makes a box.
			e := free.newEntry(key, value.String, str.Of(nil), true)
			e.setDeadline(now + 1 + random.Int64N(800))
			a.schedule(e, e.due())
			live = append(live, e)
		}
		if len(live) > 0 {
			i := random.IntN(len(live))
			if e := live[i]; random.IntN(2) == 0 {
				a.remove(e)
				live = slices.Delete(live, i, i+1)
			} else {
				e.setDeadline(now + 1 + random.Int64N(800))
				a.schedule(e, e.due())
			}
		}

		for a.count > 0 && a.next() <= now {
			a.visitEarliest(func(e *entry, due int64) {
				if due <= now {
					a.remove(e)
				}
			})
		}
		live = slices.DeleteFunc(live, func(e *entry) bool {
			if i := indexPosition(e); (i < 0) != (e.due() <= now) || i >= 0 && a.at(i) != e {
				t.Fatalf("at %d, an entry that is due at %d has place %d", now, e.due(), i)
			}
			return e.due() <= now
		})
		require.Equal(t, len(live), a.count)
	}
}
