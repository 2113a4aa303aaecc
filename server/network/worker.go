package network

import (
	"slices"
	"sync/atomic"
	"time"

	"moonbase/server/engine"
)

const (
	// roundSize is the most connections that a worker takes at once.
	roundSize = 64
	// longRun is how long a worker runs requests before it wakes an idle worker.
	longRun = 200 * time.Microsecond
	// Replies leave in bursts, since waking a client's thread can cost more than the rest of a
	// write. A burst has those of longRun and half a round, or those of longestBurst.
	longestBurst = time.Millisecond
	// A worker whose rounds are short keeps up with its clients. After maxLongRounds
	// longer ones in a row, it wakes an idle worker.
	shortRound    = 80 * time.Microsecond
	maxLongRounds = 4
	// maxBusyTime is how long busy workers may keep Go from polling its own sockets.
	maxBusyTime = 500 * time.Microsecond

	// A worker that waits for an fsync itself saves starting a goroutine for each reply, but
	// holds up the clients that need no fsync. So it waits only while an fsync takes no longer
	// than quickSync, and only while most replies need one.
	// Measured: it saves 23% of the CPU time of a SET from 50 clients under appendfsync always.
	quickSync = 500 * time.Microsecond
)

// worker is one goroutine of the event loop. It works in rounds: it takes the connections
// that have input, reads from each, runs their requests, and sends their replies.
type worker struct {
	loop  *loop
	index int
	// steps is odd while the worker does something that might take long: running one
	// connection's requests, or waiting for an fsync. Normally the worker then makes it even.
	// If replace does so first, that takes over done and todo and starts a new worker.
	steps atomic.Uint64
	// lastChecked is what steps was at the last replaceIfStuck.
	lastChecked uint64

	// Of the present round, done have run their requests and await their replies, and todo have yet to run.
	done, todo []*conn
	// syncBalance is by how many the recent replies that waited for the journal
	// outnumber those that did not.
	syncBalance int
	// synced says that the present round has waited for a sync.
	synced     bool
	longRounds int
	load       loadDetector

	events         [roundSize]event
	round          [roundSize]*conn
	singleRequests [][][]byte
}

func (l *loop) startWorker(index int) {
	w := &worker{loop: l, index: index}
	l.workers[index].Store(w)
	l.running.Go(w.run)
}

func (w *worker) run() {
	for {
		events, running := w.loop.awaitInput(w.events[:], w.load.manyClients)
		if !running || !w.serveUntilIdle(events) {
			return
		}
	}
}

// serveUntilIdle serves rounds until it is time to wait. It reports false if the worker has been replaced.
func (w *worker) serveUntilIdle(events []event) bool {
	l, single := w.loop, len(events) == 1
	for began := l.now(); ; {
		round, start := l.claimAll(w.round[:0], events), l.now()
		if w.load.observe(round, start); !w.serveRound(round) {
			return false
		}
		end := l.now()
		if w.isOverloaded(len(events), end-start) {
			l.wakeIdleWorker()
		}
		switch {
		case l.idle.Load() == 0 && end-began > maxBusyTime:
			return true
		case w.load.manyClients && end-start < shortRound:
			sleepBriefly(coalesceDelay)
		case single && !w.load.manyClients: // A poll would most likely find nothing.
			return true
		}
		if events = l.poller.poll(w.events[:]); len(events) == 0 {
			return true
		}
	}
}

// isOverloaded is called after each round, and reports whether another worker should help.
// A round that has waited for an fsync counts as long only if it was full, since two workers
// would split the clients that one fsync can serve.
func (w *worker) isOverloaded(clients int, took time.Duration) bool {
	if w.longRounds++; took < shortRound || w.synced && clients < roundSize {
		w.longRounds = 0
	}
	w.synced = false
	return w.longRounds >= maxLongRounds
}

// serveRound reads, runs and answers each connection of round. It reports false if the
// worker has been replaced meanwhile.
func (w *worker) serveRound(round []*conn) bool {
	for _, c := range round {
		c.readArrived()
	}
	slices.SortStableFunc(round, quickFirst)
	first, began := 0, w.loop.now()
	var spent time.Duration
	for i, c := range round {
		if i%engine.PrefetchBatch == 0 {
			w.prefetch(round[i:min(i+engine.PrefetchBatch, len(round))])
		}
		w.done, w.todo = round[first:i], round[i+1:]
		if !w.runBatch(c) {
			return false
		}
		before := spent
		spent = w.loop.now() - began
		if c.loopState.slow = spent-before > longRun; spent > longRun {
			w.loop.wakeIdleWorker()
		}
		full := spent > longestBurst || spent > longRun && 2*(i+1-first) >= len(round)
		if !full && len(w.todo) > 0 && !w.todo[0].loopState.slow {
			continue
		}
		if w.done = round[first : i+1]; !w.reply() {
			return false
		}
		if len(w.todo) > 0 {
			first, began, spent = i+1, w.loop.now(), 0
		}
	}
	clear(round)
	return true
}

func quickFirst(a, b *conn) int {
	switch {
	case a.loopState.slow == b.loopState.slow:
		return 0
	case a.loopState.slow:
		return 1
	}
	return -1
}

// runBatch runs the requests of c. If the worker is replaced meanwhile, it finishes
// their batch and reports false.
func (w *worker) runBatch(c *conn) bool {
	if c.loopState.slow {
		w.loop.wakeIdleWorker()
	}
	c.loopState.worker = w
	step := w.steps.Add(1)
	c.runBatch()
	c.loopState.worker = nil
	if w.steps.CompareAndSwap(step, step+1) {
		return true
	}
	c.loopState.slow = true
	w.loop.finish(c)
	return false
}

// prefetch brings into the processor's cache the keys of the clients that have sent one request each.
// Measured: it saves 6% of the CPU time of a GET from 50 clients, among a million keys.
func (w *worker) prefetch(conns []*conn) {
	requests := w.singleRequests[:0]
	for _, c := range conns {
		if c.readAhead = c.reader.ReadAhead(); len(c.readAhead) == 1 {
			requests = append(requests, c.readAhead[0])
		}
	}
	if len(requests) > 1 {
		conns[0].session.Prefetch(requests)
	}
	clear(requests)
	w.singleRequests = requests
}

// reply sends the replies of done, once the journal has stored what they depend on.
// It reports false if the worker has been replaced.
func (w *worker) reply() bool {
	journal := w.loop.journal
	waiting, offset := w.done[:0], int64(0)
	for _, c := range w.done {
		if needed := c.needsDurable(); !journal.Durable(needed) {
			waiting, offset = append(waiting, c), max(offset, needed)
			continue
		}
		if len(c.session.Out.Buf) > 0 {
			w.syncBalance = max(w.syncBalance-1, -roundSize)
		}
		w.loop.finish(c)
	}
	if w.done = waiting; len(waiting) == 0 {
		return true
	}
	w.syncBalance = min(w.syncBalance+len(waiting), roundSize)
	wait := journal.SyncTime()
	if wait > quickSync || wait > 0 && w.syncBalance <= 0 {
		for _, c := range waiting {
			go w.loop.finish(c)
		}
		return true
	}
	w.synced = wait > 0
	step := w.steps.Add(1)
	_ = journal.Store(offset) // Each connection meets the error again.
	if !w.steps.CompareAndSwap(step, step+1) {
		return false
	}
	for _, c := range waiting {
		w.loop.finish(c)
	}
	return true
}

// replaceIfStuck replaces the worker if it is in the same step as at the last check.
func (w *worker) replaceIfStuck() {
	step := w.steps.Load()
	if step == w.lastChecked {
		w.replace(step)
	}
	w.lastChecked = step
}

// replace starts a new worker in the place of w, which stays behind with the step that it is
// in. The other connections of its round get a goroutine each for this batch, as they may well
// run into the same wait. It does nothing if that step has ended.
func (w *worker) replace(step uint64) {
	if step%2 == 0 || !w.steps.CompareAndSwap(step, step+1) {
		return
	}
	l := w.loop
	for _, c := range w.done {
		go l.finish(c)
	}
	for _, c := range w.todo {
		go func() {
			c.runBatch()
			l.finish(c)
		}()
	}
	clear(w.round[:]) // The worker may stay for long.
	l.startWorker(w.index)
}
