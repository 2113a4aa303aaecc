package keyspace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testLine is the line of waiters on one key, and a log of their turns.
type testLine struct {
	*fixture
	t     *testing.T
	turns string
}

var lineKey = []byte("k")

// park adds a waiter whose every retry has the same result.
func (l *testLine) park(name string, class WaitClass, result RetryResult, retryAfter int64) *Waiter {
	tx := l.lockAll(l.t)
	w := tx.NewWaiter(func() RetryResult {
		l.turns += name
		return result
	})
	tx.DB(0).Park(w, [][]byte{lineKey}, class, retryAfter)
	tx.Commit()
	w.Sleep()
	return w
}

// write changes the key, and leaves its waiters unserved.
func (l *testLine) write(deadline int64) *Tx {
	tx := l.lockAll(l.t)
	tx.DB(0).PutString(lineKey, nil, deadline, "set")
	tx.commit()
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
	served := l.park("a", "list", Served, NoDeadline)
	l.park("b", "list", Skipped, NoDeadline)
	l.park("c", "list", Blocked, NoDeadline)
	l.park("d", "list", Served, NoDeadline)
	head := l.park("e", "any", Blocked, NoDeadline)
	l.park("f", "any", Served, NoDeadline)
	l.park("g", "zset", Served, NoDeadline)
	l.write(NoDeadline).serveWaiters()
	l.expect("abceg")
	assert.False(t, served.Cancel())

	assert.True(t, head.Cancel())
	l.expect("bcf")
}

func TestANewcomerServesTheLineFirst(t *testing.T) {
	l := &testLine{fixture: newFixture(), t: t}
	l.park("a", "any", Served, NoDeadline)
	writer := l.write(NoDeadline)
	l.expect("")
	l.arrive()
	l.expect("a")
	writer.serveWaiters()
	l.expect("")
	keys, _ := l.AwaitedKeys()
	assert.Zero(t, keys)
}

func TestTimeAloneOwesATurn(t *testing.T) {
	l := &testLine{fixture: newFixture(), t: t}
	now := l.now.Load()
	l.write(now + 10)
	l.park("a", "any", Served, NoDeadline)
	l.now.Store(now + 10)
	l.arrive()
	l.expect("")
	l.now.Store(now + 11)
	l.arrive()
	l.expect("a")

	l.write(NoDeadline)
	l.park("b", "list", Blocked, NoDeadline)
	retrying := l.park("c", "any", Blocked, now+20)
	behind := l.park("d", "any", Blocked, now+15)
	l.park("e", "set", Blocked, NoDeadline)
	l.now.Store(now + 16)
	l.arrive()
	behind.Wake(NoDeadline)
	l.expect("")
	l.now.Store(now + 21)
	l.arrive()
	l.expect("bce")
	retrying.Wake(NoDeadline)
	l.expect("bce")
}
