package network

import (
	"slices"
	"sync/atomic"
	"time"

	"moonbase/server/engine"
)

const (
	// roundSize is the most connections that a driver takes at once.
	roundSize = 64
	// longRun is how long a driver runs requests before it sends their replies and
	// calls for help. Replies leave in bursts, since waking a client's thread can
	// cost more than the rest of a write.
	longRun = 200 * time.Microsecond
	// A driver whose rounds are short keeps up with its clients. After mostLongRounds
	// others in a row, it calls for help.
	shortRound     = 80 * time.Microsecond
	mostLongRounds = 4
	// longSpell is how long busy drivers may keep Go from polling its own sockets.
	longSpell = 500 * time.Microsecond

	// Waiting for a sync costs a driver much less than passing the wait on, but holds
	// up clients that need none. So it waits only for a quick one, and only while
	// most replies need it.
	quickSync = 500 * time.Microsecond
)

// driver is a goroutine that reads from a round of connections, runs their
// requests, and sends their replies.
type driver struct {
	loop  *loop
	index int
	// steps is odd while the driver does something that might take long. Whoever
	// makes it even takes over done and todo, and the driver is replaced unless it
	// does so itself.
	steps atomic.Uint64
	// checked is what steps was at the last check.
	checked uint64

	// done have run their requests, and todo have yet to.
	done, todo []*conn
	// writerLead is by how many the recent replies that waited for the journal
	// outnumber those that did not.
	writerLead int
	// synced says that the present round has waited for a sync.
	synced     bool
	longRounds int
	crowd      crowd

	events [roundSize]event
	round  [roundSize]*conn
	lone   [][][]byte
}

func (l *loop) startDriver(index int) {
	d := &driver{loop: l, index: index}
	l.drivers[index].Store(d)
	l.running.Go(d.drive)
}

func (d *driver) drive() {
	for {
		events, goOn := d.loop.awaitInput(d.events[:], d.crowd.present)
		if !goOn || !d.work(events) {
			return
		}
	}
}

// work serves rounds until it is time to wait. It reports false if the driver has been replaced.
func (d *driver) work(events []event) bool {
	l, lone := d.loop, len(events) == 1
	for began := l.now(); ; {
		round, start := l.claimAll(d.round[:0], events), l.now()
		if d.crowd.count(round, start); !d.serve(round) {
			return false
		}
		end := l.now()
		if d.isOverloaded(len(events), end-start) {
			l.callForHelp()
		}
		switch {
		case l.idle.Load() == 0 && end-began > longSpell:
			return true
		case d.crowd.present && end-start < shortRound:
			nap(napTime)
		case lone && !d.crowd.present: // A poll would most likely find nothing.
			return true
		}
		if events = l.poller.poll(d.events[:]); len(events) == 0 {
			return true
		}
	}
}

// isOverloaded follows each round. One that has waited for a sync counts as long
// only if it was full: two drivers would split the clients that one sync can serve.
func (d *driver) isOverloaded(clients int, took time.Duration) bool {
	if d.longRounds++; took < shortRound || d.synced && clients < roundSize {
		d.longRounds = 0
	}
	d.synced = false
	return d.longRounds >= mostLongRounds
}

// serve reports false if the driver has been replaced.
func (d *driver) serve(round []*conn) bool {
	for _, c := range round {
		c.readArrived()
	}
	slices.SortStableFunc(round, quickFirst)
	first, began := 0, d.loop.now()
	var spent time.Duration
	for i, c := range round {
		if i%engine.PrefetchBatch == 0 {
			d.prefetch(round[i:min(i+engine.PrefetchBatch, len(round))])
		}
		d.done, d.todo = round[first:i], round[i+1:]
		if !d.run(c) {
			return false
		}
		before := spent
		spent = d.loop.now() - began
		if c.seat.slow = spent-before > longRun; spent > longRun {
			d.loop.callForHelp()
		} else if len(d.todo) > 0 && !d.todo[0].seat.slow {
			continue
		}
		if d.done = round[first : i+1]; !d.reply() {
			return false
		}
		if len(d.todo) > 0 {
			first, began, spent = i+1, d.loop.now(), 0
		}
	}
	clear(round)
	return true
}

func quickFirst(a, b *conn) int {
	switch {
	case a.seat.slow == b.seat.slow:
		return 0
	case a.seat.slow:
		return 1
	}
	return -1
}

// run runs the requests of c. If the driver is replaced meanwhile, it finishes
// their batch and reports false.
func (d *driver) run(c *conn) bool {
	if c.seat.slow {
		d.loop.callForHelp()
	}
	c.seat.driver = d
	step := d.steps.Add(1)
	c.runBatch()
	c.seat.driver = nil
	if d.steps.CompareAndSwap(step, step+1) {
		return true
	}
	c.seat.slow = true
	d.loop.finish(c)
	return false
}

// prefetch readies the keys of the clients that have sent one request each.
func (d *driver) prefetch(conns []*conn) {
	lone := d.lone[:0]
	for _, c := range conns {
		if c.coming = c.reader.ReadAhead(); len(c.coming) == 1 {
			lone = append(lone, c.coming[0])
		}
	}
	if len(lone) > 1 {
		conns[0].session.Prefetch(lone)
	}
	clear(lone)
	d.lone = lone
}

// reply sends the replies of done, once the journal has stored what they depend on.
// It reports false if the driver has been replaced.
func (d *driver) reply() bool {
	journal := d.loop.journal
	waiting, offset := d.done[:0], int64(0)
	for _, c := range d.done {
		if needed := c.needsDurable(); !journal.Durable(needed) {
			waiting, offset = append(waiting, c), max(offset, needed)
			continue
		}
		if len(c.session.Out.Buf) > 0 {
			d.writerLead = max(d.writerLead-1, -roundSize)
		}
		d.loop.finish(c)
	}
	if d.done = waiting; len(waiting) == 0 {
		return true
	}
	d.writerLead = min(d.writerLead+len(waiting), roundSize)
	wait := journal.SyncTime()
	if wait > quickSync || wait > 0 && d.writerLead <= 0 {
		for _, c := range waiting {
			go d.loop.finish(c)
		}
		return true
	}
	d.synced = wait > 0
	step := d.steps.Add(1)
	_ = journal.Store(offset) // Each connection meets the error again.
	if !d.steps.CompareAndSwap(step, step+1) {
		return false
	}
	for _, c := range waiting {
		d.loop.finish(c)
	}
	return true
}

// check replaces the driver if it is in the same step as at the last check.
func (d *driver) check() {
	step := d.steps.Load()
	if step == d.checked {
		d.replace(step)
	}
	d.checked = step
}

// replace leaves the driver to its step. The rest of its round get a goroutine each
// for this batch, as they may well run into the same wait.
func (d *driver) replace(step uint64) {
	if step%2 == 0 || !d.steps.CompareAndSwap(step, step+1) {
		return
	}
	l := d.loop
	for _, c := range d.done {
		go l.finish(c)
	}
	for _, c := range d.todo {
		go func() {
			c.runBatch()
			l.finish(c)
		}()
	}
	clear(d.round[:]) // The driver may stay for long.
	l.startDriver(d.index)
}
