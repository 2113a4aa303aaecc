package keyspace

import "slices"

// markReady queues a key whose waiters must be retried. The stripe's mutex must be held.
func (ks *Keyspace) markReady(l *keyListeners) {
	l.retryAt = NoDeadline // Each waiter that blocks again sets it anew.
	if l.signals++; l.signals > 1 {
		return
	}
	s := &ks.stripes[l.stripe]
	s.ready = append(s.ready, l)
	s.hasReady.Store(true)
}

// hasReadyWaiters reports whether a stripe's waiters must be served before this
// transaction runs. Time alone can make that so, as when a lease lapses, and a
// newcomer must not profit from arriving before the timer has fired.
func (tx *Tx) hasReadyWaiters(stripe int) bool {
	s := &tx.ks.stripes[stripe]
	if s.listenedKeys.Load() == 0 || tx.serving != nil {
		return false
	}
	if tx.hasPassed(s.retryAt.Load()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		next := NoDeadline
		for _, l := range s.listeners {
			if tx.hasPassed(l.retryAt) {
				tx.ks.markReady(l)
			}
			next = earlier(next, l.retryAt)
		}
		s.retryAt.Store(next)
	}
	return s.hasReady.Load()
}

// serveWaiters runs the waiters that this Tx's commits have made ready.
func (tx *Tx) serveWaiters() {
	if len(tx.signalled) > 0 && !tx.parked {
		tx.ks.serve(tx.takeSignalled())
	}
}

func (tx *Tx) takeSignalled() (stripes []uint16) {
	stripes, tx.signalled = tx.signalled, nil
	return stripes
}

// serve works through stripes, and those that their waiters make ready in turn.
// The caller holds no lock.
func (ks *Keyspace) serve(work []uint16) {
	for len(work) > 0 {
		s := &ks.stripes[work[0]]
		work = work[1:]
		s.serving.Lock()
		s.mu.Lock()
		for len(s.ready) > 0 {
			l := s.ready[0]
			signals := l.signals
			work = s.serveKey(l, work)
			if l.signals == signals {
				l.signals = 0
				s.ready[0], s.ready = nil, s.ready[1:]
			}
		}
		s.hasReady.Store(false)
		s.mu.Unlock()
		s.serving.Unlock()
	}
}

// serveKey retries each waiter that no other holds up. It is called with s.mu held,
// and lets go of it during each retry, when others may leave the queue.
func (s *stripe) serveKey(l *keyListeners, work []uint16) []uint16 {
	blocked := make([]WaitClass, 0, 4)
	last := 0
	for element := l.waitQueue.Front(); element != nil; {
		e := element.Value.(*waitEntry)
		element = element.Next()
		if e.arrival <= last || slices.Contains(blocked, e.class) {
			continue
		}
		last = e.arrival

		s.mu.Unlock()
		var result RetryResult
		result, work = e.retry(s, work)
		s.mu.Lock()

		if result == Blocked && e.element != nil && e.class != Unordered {
			blocked = append(blocked, e.class)
			heldUp := 0
			for _, class := range blocked {
				heldUp += l.classSizes[class]
			}
			if heldUp == l.waitQueue.Len() {
				break
			}
		}
		if element == nil && last < l.arrivals || element != nil && element.Value.(*waitEntry).element == nil {
			element = l.waitQueue.Front()
		}
	}
	return work
}

// retry runs one waiter's command, and adds to work the stripes that it has made ready.
func (e *waitEntry) retry(serving *stripe, work []uint16) (RetryResult, []uint16) {
	w := e.waiter
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hasOwnGoroutine {
		w.missed = true
		return Skipped, work
	}
	if e.element == nil {
		return Skipped, work
	}
	result := w.retryFor(serving)
	return result, append(work, w.tx.takeSignalled()...)
}
