package network

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/persistence/journal"
)

// stallCheck is how often the loop looks for a worker that is stuck in one request.
const stallCheck = 10 * time.Millisecond

// loop is the event loop. It serves the connections that have never had to wait for anything
// but their next request, which is most of them. Its workers, one for each core at most, take
// the connections that have input. Compared with a goroutine for each connection, every request
// saves a read that finds nothing and a pass through the scheduler, and clients share their
// cache misses and their writes to the log. Measured: it saves 8% of the CPU time of a GET
// from 50 clients.
//
// No client can hold the loop up. A worker whose request waits or runs long is replaced, and
// stays behind until that request has its reply.
type loop struct {
	started time.Time
	poller  *poller
	workers []atomic.Pointer[worker]
	journal journal.Log

	// Of the workers with nothing to do, one sleeps on the poller and the others
	// wait on wakeIdle. A light load thus keeps to one thread.
	idle     atomic.Int32
	sleeping atomic.Bool
	wakeIdle chan struct{}
	// workerWoke starts the watchdog, which sleeps while every worker is idle.
	workerWoke chan struct{}
	stopped    chan struct{}
	running    sync.WaitGroup

	mu    sync.RWMutex
	conns map[int]*conn // By descriptor.
}

// loopState is what the loop keeps for each connection.
type loopState struct {
	// claims is 0 while the connection waits for input. Whoever raises it to 1 owns
	// the connection until release. More than 1 means that more input has come meanwhile.
	claims atomic.Int64
	// unread says that input may be left, of which no event will tell.
	unread bool
	// slow says that the last batch took long, so the next comes last in its round.
	slow bool
	// window is the last one in which a loadDetector has counted the connection.
	window int64
	// worker is set while it runs this connection's requests.
	worker *worker
	// detached is closed when the connection leaves the loop.
	detached chan struct{}
}

func (s *loopState) claim() bool { return s.claims.Add(1) == 1 }

func startLoop(j journal.Log) (*loop, error) {
	p, err := newPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{
		started: time.Now(), poller: p, journal: j, workers: make([]atomic.Pointer[worker], runtime.GOMAXPROCS(0)), conns: map[int]*conn{},
		wakeIdle: make(chan struct{}), workerWoke: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	for i := range l.workers {
		l.startWorker(i)
	}
	l.running.Go(l.watchdog)
	return l, nil
}

func (l *loop) now() time.Duration { return time.Since(l.started) }

// stop ends the workers and the watchdog. Every connection must have ended.
func (l *loop) stop() {
	close(l.stopped)
	l.poller.stop()
	l.running.Wait()
	l.poller.close()
}

// serve has the loop serve c, until c ends or needs a goroutine for good.
func (l *loop) serve(c *conn) {
	fd := c.socket.transport.fd
	l.mu.Lock()
	l.conns[fd] = c
	l.mu.Unlock()
	if l.poller.add(fd) == nil {
		l.release(c)
		<-c.loopState.detached
		l.poller.remove(fd)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, fd)
}

// claimAll claims the connections of events and appends them to round, except those that are claimed already.
func (l *loop) claimAll(round []*conn, events []event) []*conn {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for i := range events {
		if c := l.conns[events[i].fd()]; c != nil && c.loopState.claim() {
			c.loopState.unread = events[i].closed()
			round = append(round, c)
		}
	}
	return round
}

// finish ends a claimed connection's batch.
func (l *loop) finish(c *conn) {
	c.reply()
	l.release(c)
}

// release gives up the claim on c. It takes c out of the loop if c has ended or has had to
// wait, and otherwise has the poller report any input that is left.
func (l *loop) release(c *conn) {
	fd, unread := c.socket.transport.fd, c.loopState.unread
	for {
		claims := c.loopState.claims.Load()
		if c.ended() || c.socket.transport.inGoPoller.Load() {
			close(c.loopState.detached)
			return
		}
		if c.loopState.claims.CompareAndSwap(claims, 0) {
			if unread || claims > 1 {
				l.poller.recheck(fd)
			}
			return
		}
	}
}

// awaitInput is for a worker with nothing to do. It may return no events, and
// reports false once the loop has stopped.
func (l *loop) awaitInput(buffer []event, manyClients bool) (events []event, running bool) {
	l.idle.Add(1)
	if l.sleeping.CompareAndSwap(false, true) {
		events, running = l.poller.wait(buffer, manyClients)
		l.sleeping.Store(false)
	} else {
		running = l.await(l.wakeIdle)
	}
	l.idle.Add(-1)
	trySend(l.workerWoke)
	return events, running
}

// wakeIdleWorker sees that another worker, if one is free, takes the input that arrives next.
func (l *loop) wakeIdleWorker() {
	if !l.sleeping.Load() {
		trySend(l.wakeIdle)
	}
}

// watchdog replaces the workers that are stuck in a request that has not called
// DetachFromLoop, such as KEYS on a large database.
func (l *loop) watchdog() {
	for l.await(l.workerWoke) {
		for busy := true; busy; {
			time.Sleep(stallCheck)
			busy = int(l.idle.Load()) < len(l.workers)
			for i := range l.workers {
				l.workers[i].Load().replaceIfStuck()
			}
			select {
			case <-l.stopped:
				return
			default:
			}
		}
	}
}

// await reports false if the loop stops first.
func (l *loop) await(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-l.stopped:
		return false
	}
}

// trySend sends to signal if that takes no waiting.
func trySend(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
