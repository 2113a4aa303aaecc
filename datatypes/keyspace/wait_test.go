package keyspace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
)

// testLine is the line of waiters on one key, and a log of their turns.
type testLine struct {
	*fixture
	t     *testing.T
	turns string
}

var lineKey = []byte("k")

// park adds a waiter whose every turn has the same verdict.
func (l *testLine) park(name string, typ value.Type, verdict Verdict, retryAfter int64) *Waiter {
	tx := l.lockAll(l.t)
	w := tx.NewWaiter(typ, func() Verdict {
		l.turns += name
		return verdict
	})
	tx.DB(0).Park(w, [][]byte{lineKey}, retryAfter)
	tx.Commit()
	w.Sleep()
	return w
}

// write changes the key, and leaves its waiters unserved.
func (l *testLine) write(deadline int64) *Tx {
	tx := l.lockAll(l.t)
	tx.DB(0).PutString(lineKey, nil, deadline, "set")
	tx.Commit()
	return tx
}

func (l *testLine) arrive() { l.lockAll(l.t).Commit() }

func (l *testLine) expect(turns string) {
	l.t.Helper()
	require.Equal(l.t, turns, l.turns)
	l.turns = ""
}

func TestAWaiterHoldsUpOnlyItsOwnType(t *testing.T) {
	l := &testLine{fixture: newFixture(), t: t}
	served := l.park("a", value.List, Served, NoDeadline)
	l.park("b", value.List, Passed, NoDeadline)
	l.park("c", value.List, Blocked, NoDeadline)
	l.park("d", value.List, Served, NoDeadline)
	head := l.park("e", value.None, Blocked, NoDeadline)
	l.park("f", value.None, Served, NoDeadline)
	l.park("g", value.ZSet, Served, NoDeadline)
	l.write(NoDeadline).ServeWaiters()
	l.expect("abceg")
	assert.False(t, served.Cancel())

	assert.True(t, head.Cancel())
	l.expect("bcf")
}

func TestANewcomerServesTheLineFirst(t *testing.T) {
	l := &testLine{fixture: newFixture(), t: t}
	l.park("a", value.None, Served, NoDeadline)
	writer := l.write(NoDeadline)
	l.expect("")
	l.arrive()
	l.expect("a")
	writer.ServeWaiters()
	l.expect("")
	keys, _ := l.AwaitedKeys()
	assert.Zero(t, keys)
}

func TestTimeAloneOwesATurn(t *testing.T) {
	l := &testLine{fixture: newFixture(), t: t}
	now := l.now.Load()
	l.write(now + 10)
	l.park("a", value.None, Served, NoDeadline)
	l.now.Store(now + 10)
	l.arrive()
	l.expect("")
	l.now.Store(now + 11)
	l.arrive()
	l.expect("a")

	l.write(NoDeadline)
	l.park("b", value.List, Blocked, NoDeadline)
	retrying := l.park("c", value.None, Blocked, now+20)
	behind := l.park("d", value.None, Blocked, now+15)
	l.park("e", value.Set, Blocked, NoDeadline)
	l.now.Store(now + 16)
	l.arrive()
	behind.Nudge()
	l.expect("")
	l.now.Store(now + 21)
	l.arrive()
	l.expect("bce")
	retrying.Nudge()
	l.expect("bce")
}
