package journal

import "math"

// signal is an event that is made only if someone waits for it. It is used with
// the journal's lock held.
type signal chan struct{}

func (s *signal) await() <-chan struct{} {
	if *s == nil {
		*s = make(signal)
	}
	return *s
}

func (s *signal) fire() {
	if *s != nil {
		close(*s)
		*s = nil
	}
}

// waiters sorts clients by the batch that they need, so that each is woken once
// and then needs no lock.
//
// The first client to need the next batch is its leader: it is woken when the running store
// ends, and starts another.
type waiters struct {
	// current is fired when the running or coming store ends, and next by the one after.
	current, next, nextLeader signal
	// covered is the offset up to which the running store reaches.
	covered int64
}

// gathering is the value of covered while a store has yet to take its batch.
const gathering = math.MaxInt64

// join returns what to wait for while a store is running.
func (w *waiters) join(offset int64) <-chan struct{} {
	switch {
	case offset <= w.covered:
		return w.current.await()
	case w.nextLeader == nil:
		return w.nextLeader.await()
	}
	return w.next.await()
}

// stored wakes the clients that a store has served, and the leader of the next one.
func (w *waiters) stored() {
	w.current.fire()
	w.nextLeader.fire()
	w.current, w.next = w.next, nil
}

// wakeAll is for when the next leader might find no reason to store.
func (w *waiters) wakeAll() {
	w.stored()
	w.stored()
}

// Durable reports whether the stream is stored up to offset.
func (j *Writer) Durable(offset int64) bool { return j.durable.Load() >= offset }

// WaitDurable returns once the stream is stored up to offset. After an error,
// nothing that depends on those bytes may be acknowledged.
func (j *Writer) WaitDurable(offset int64) error { return j.wait(offset, true) }

// Store is WaitDurable for a caller that has gathered its clients by itself.
func (j *Writer) Store(offset int64) error { return j.wait(offset, false) }

func (j *Writer) wait(offset int64, gather bool) error {
	for first := true; !j.Durable(offset); first = false {
		woken, err := j.storeOrJoin(offset, first, gather)
		if err != nil {
			return err
		}
		if woken != nil {
			<-woken
		}
	}
	return nil
}

func (j *Writer) storeOrJoin(offset int64, first, gather bool) (woken <-chan struct{}, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if first && (offset > j.waiters.covered || j.waiters.covered == gathering) {
		j.groupCommit.arrive()
	}
	switch {
	case j.Durable(offset):
	case j.err != nil:
		err = j.err
	case j.storing:
		woken = j.waiters.join(offset)
	default:
		j.store(gather)
	}
	return woken, err
}
