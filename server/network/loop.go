package network

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"moonbase/persistence/journal"
)

// stallCheck is how often the loop looks for a driver that is stuck in one request.
const stallCheck = 10 * time.Millisecond

// loop serves the connections that have never had to wait for anything but their
// next request, which is most of them. Its drivers, one for each core at most,
// take in rounds those that have input. Beside a goroutine for each, that saves
// a read that finds nothing and a pass through the scheduler for every request,
// and lets clients share their cache misses and their writes to the log.
//
// No client can hold the loop up. A driver whose request waits or runs long is
// replaced, and stays behind as that connection's goroutine.
type loop struct {
	started time.Time
	poller  *poller
	drivers []atomic.Pointer[driver]
	journal journal.Log

	// Of the drivers with nothing to do, one sleeps on the poller and the others
	// rest until they are called. A light load thus keeps to one thread.
	idle     atomic.Int32
	sleeping atomic.Bool
	call     chan struct{}
	// woken starts the checks for stalls.
	woken   chan struct{}
	stopped chan struct{}
	running sync.WaitGroup

	mu      sync.RWMutex
	members map[int]*conn // By descriptor.
}

// seat is a connection's place in the loop.
type seat struct {
	// claims is 0 while the connection waits for input. Whoever raises it to 1 has
	// the connection until release, and more than 1 means that others have tried.
	claims atomic.Int64
	// unread says that input may be left, of which no event will tell.
	unread bool
	// slow says that the last batch took long, so the next comes last in its round.
	slow bool
	// window is the last one in which a crowd has counted the connection.
	window int64
	// driver is set while it runs this connection's requests.
	driver *driver
	left   chan struct{}
}

func (s *seat) claim() bool { return s.claims.Add(1) == 1 }

func startLoop(j journal.Log) (*loop, error) {
	p, err := newPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{
		started: time.Now(), poller: p, journal: j, drivers: make([]atomic.Pointer[driver], runtime.GOMAXPROCS(0)), members: map[int]*conn{},
		call: make(chan struct{}), woken: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	for i := range l.drivers {
		l.startDriver(i)
	}
	l.running.Go(l.watch)
	return l, nil
}

func (l *loop) now() time.Duration { return time.Since(l.started) }

// stop follows the end of the last connection.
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
	l.members[fd] = c
	l.mu.Unlock()
	if l.poller.add(fd) == nil {
		l.release(c)
		<-c.seat.left
		l.poller.remove(fd)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.members, fd)
}

// claimAll appends the connections of events, but for those that others have.
func (l *loop) claimAll(round []*conn, events []event) []*conn {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for i := range events {
		if c := l.members[events[i].fd()]; c != nil && c.seat.claim() {
			c.seat.unread = events[i].closed()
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

// release gives up the claim on c.
func (l *loop) release(c *conn) {
	fd, unread := c.socket.transport.fd, c.seat.unread
	for {
		claims := c.seat.claims.Load()
		if c.ended() || c.socket.transport.waited.Load() {
			close(c.seat.left)
			return
		}
		if c.seat.claims.CompareAndSwap(claims, 0) {
			if unread || claims > 1 {
				l.poller.recheck(fd)
			}
			return
		}
	}
}

// awaitInput is for a driver with nothing to do. It may return no events, and
// reports false once the loop has stopped.
func (l *loop) awaitInput(buffer []event, crowded bool) (events []event, goOn bool) {
	l.idle.Add(1)
	if l.sleeping.CompareAndSwap(false, true) {
		events, goOn = l.poller.wait(buffer, crowded)
		l.sleeping.Store(false)
	} else {
		goOn = l.await(l.call)
	}
	l.idle.Add(-1)
	offer(l.woken)
	return events, goOn
}

// callForHelp sees that another driver, if one is free, takes the input that arrives next.
func (l *loop) callForHelp() {
	if !l.sleeping.Load() {
		offer(l.call)
	}
}

// watch replaces the drivers that are stuck in a request that has not stepped
// aside by itself, such as KEYS on a large database.
func (l *loop) watch() {
	for l.await(l.woken) {
		for busy := true; busy; {
			time.Sleep(stallCheck)
			busy = int(l.idle.Load()) < len(l.drivers)
			for i := range l.drivers {
				l.drivers[i].Load().check()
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

// offer sends to signal if that takes no waiting.
func offer(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
