package network

import (
	"sync"
	"sync/atomic"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/config"
	"moonbase/server/engine"
)

const (
	// chunkSize is the size up to which queued output is gathered into one buffer.
	chunkSize = 64 << 10
	// chunksPerWrite keeps a write small, as it counts against the limit until it ends.
	chunksPerWrite = 16
	// keptChunk is the largest chunk that is used again.
	// Measured: that saves 18% of the CPU time of a PUBLISH to four subscribers.
	keptChunk = 16 << 10
)

// outbox puts a connection's replies and pushes in one order, and sends them
// without making anyone wait for the client.
//
// Replies go straight to the socket if it takes them. The rest is queued, and a
// goroutine drains the queue for as long as there is one. While the connection
// runs requests, pushes are held back so that none overtakes an earlier reply.
type outbox struct {
	socket  *socket
	server  *Server
	limit   func() config.OutputLimit
	drained sync.WaitGroup
	broken  atomic.Bool
	hasHeld atomic.Bool
	// draining changes under mu. While pushes are on hold, only the connection's
	// own goroutine sets it.
	draining atomic.Bool
	// direct counts the bytes that were written without being queued since the last release.
	direct int
	// batch is room for the chunks that the draining goroutine writes.
	batch [][]byte

	mu      sync.Mutex
	queue   [][]byte
	spare   []byte // An empty chunk.
	taken   []byte // Unless nil, the buffer of replies that the first chunk lies in.
	size    int    // Of the queue, and of what is being written from it.
	offset  int64  // How much of the journal must be durable before queue or held leaves.
	sent    int64
	holding bool
	held    []byte
	closed  bool
	// releases give back the borrowed strings in the queue.
	releases []func()
	// softLimitTimer is set while more than the soft limit is waiting.
	softLimitTimer *softLimitTimer
}

// softLimitTimer closes a client that stays over its soft limit for too long.
type softLimitTimer struct {
	stop func()
}

// hold keeps pushes back until collect or release.
func (o *outbox) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding = true
}

func (o *outbox) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding, o.sent, o.direct = false, o.sent+int64(o.direct), 0
	if o.held != nil {
		o.enqueue(o.takeHeld())
	}
}

// collect appends the held pushes to replies.
func (o *outbox) collect(replies []byte) (_ []byte, offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return append(replies, o.takeHeld()...), o.offset
}

func (o *outbox) takeHeld() []byte {
	held := o.held
	o.held = nil
	o.hasHeld.Store(false)
	return held
}

func (o *outbox) push(message []byte, offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.offset = max(o.offset, offset)
	if !o.holding {
		o.enqueue(message)
	} else if o.hasRoomFor(message) {
		o.held = append(o.held, message...)
		o.hasHeld.Store(true)
	}
}

// room is what the queue leaves of a hard limit, where zero is none.
func (o *outbox) room(limit int) int {
	if limit == 0 || !o.draining.Load() {
		return limit
	}
	return max(limit-o.backlog().Bytes, 1)
}

// sendReplies sends replies that are durable. Pushes must be on hold.
func (o *outbox) sendReplies(out *resp.Writer) {
	rest := out.Buf
	if parts, releases := out.TakeParts(); parts != nil {
		rest = o.sendParts(parts, rest, releases)
	} else if !o.draining.Load() {
		rest = o.socket.tryWrite(rest)
		o.direct += len(out.Buf) - len(rest)
	}
	if len(rest) <= chunkSize || o.draining.Load() {
		o.queueReplies(rest, 0)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.hasRoomFor(rest) { // It is too long to copy, so the queue takes its buffer over.
		o.queue, o.taken, out.Buf = append(o.queue, rest), out.Buf, nil
		o.startDraining(len(rest))
	}
}

// sendParts sends the parts of long replies and their end. It queues without a copy the parts
// that the socket does not take, and returns what is left of the end.
func (o *outbox) sendParts(parts [][]byte, end []byte, releases []func()) []byte {
	if !o.draining.Load() {
		all := append(parts, end)
		o.direct += o.socket.tryWriteAll(all)
		parts, end = all[:len(parts)], all[len(parts)]
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if len(part) <= chunkSize { // The queue writes to its short chunks, and a part may be borrowed.
			o.enqueue(part)
		} else if o.hasRoomFor(part) {
			o.queue = append(o.queue, part)
			o.startDraining(len(part))
		}
	}
	if o.releases = append(o.releases, releases...); !o.draining.Load() {
		o.releaseParts()
	}
	return end
}

// releaseParts is called with mu held, when nothing more will be read from the queue.
func (o *outbox) releaseParts() {
	for _, release := range o.releases {
		release()
	}
	o.releases = nil
}

// queueReplies copies replies to the queue, which sends them once the journal is durable up to offset.
func (o *outbox) queueReplies(replies []byte, offset int64) {
	if len(replies) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.offset = max(o.offset, offset)
	o.enqueue(replies)
}

// hasRoomFor reports whether b can be added, and drops a client that is too far behind.
func (o *outbox) hasRoomFor(b []byte) bool {
	if o.closed || o.broken.Load() {
		return false
	}
	o.enforceLimit(len(b))
	return !o.broken.Load()
}

// enforceLimit is called with mu held, when more bytes are to wait, or fewer do.
func (o *outbox) enforceLimit(more int) {
	limit, size := o.limit(), int64(o.size+len(o.held)+more)
	switch {
	case limit.Hard > 0 && size > limit.Hard:
		o.overflow()
	case limit.Soft == 0 || size <= limit.Soft:
		o.stopSoftLimitTimer()
	case o.softLimitTimer == nil:
		g := new(softLimitTimer)
		o.softLimitTimer, g.stop = g, o.server.clock.AfterFunc(time.Duration(max(limit.SoftSeconds, 1))*time.Second, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			if o.enforceLimit(0); o.softLimitTimer == g {
				o.overflow()
			}
		})
	}
}

func (o *outbox) stopSoftLimitTimer() {
	if o.softLimitTimer != nil {
		o.softLimitTimer.stop()
		o.softLimitTimer = nil
	}
}

// enqueue copies b to the queue. It is called with mu held.
func (o *outbox) enqueue(b []byte) {
	if !o.hasRoomFor(b) {
		return
	}
	if n := len(o.queue); n == 0 || len(o.queue[n-1])+len(b) > chunkSize {
		o.queue, o.spare = append(o.queue, o.spare), nil
	}
	last := &o.queue[len(o.queue)-1]
	*last = append(*last, b...)
	o.startDraining(len(b))
}

func (o *outbox) startDraining(added int) {
	o.size += added
	if !o.draining.Load() {
		o.draining.Store(true)
		o.drained.Go(o.drain)
	}
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && !o.broken.Load() {
		n := min(len(o.queue), chunksPerWrite)
		batch, first, offset := append(o.batch[:0], o.queue[:n]...), o.queue[0], o.offset
		o.queue = dropChunks(o.queue, n)
		o.mu.Unlock()
		var sent int64
		err := o.server.engine.Storage.WaitDurable(offset)
		if err == nil {
			sent, err = o.socket.writeAll(batch)
		}
		clear(batch)
		o.batch = batch
		if err != nil {
			o.closeNow()
		}
		o.mu.Lock()
		resp.Recycle(o.taken)
		o.taken = nil
		o.size, o.sent = o.size-int(sent), o.sent+sent
		if cap(first) <= keptChunk {
			o.spare = first[:0]
		}
		o.enforceLimit(0)
	}
	o.stopSoftLimitTimer()
	if len(o.queue) > 0 || cap(o.queue) > chunksPerWrite {
		o.queue = nil
	}
	o.releaseParts()
	o.draining.Store(false)
}

// dropChunks removes the first n. A queue that this empties keeps its room.
func dropChunks(queue [][]byte, n int) [][]byte {
	if clear(queue[:n]); n == len(queue) {
		return queue[:0]
	}
	return queue[n:]
}

func (o *outbox) backlog() engine.Backlog {
	o.mu.Lock()
	defer o.mu.Unlock()
	return engine.Backlog{Sent: o.sent, Bytes: o.size + len(o.held), Chunks: len(o.queue)}
}

func (o *outbox) overflow() {
	if !o.broken.Load() {
		o.server.engine.Stats.OutputOverflows.Add(1)
		o.server.log.Warn("closing a client that has passed its output limit", "client", o.socket.RemoteAddr().String())
		o.closeNow()
	}
}

// closeNow closes the socket, whatever is still unsent.
func (o *outbox) closeNow() {
	o.broken.Store(true)
	o.socket.transport.Close() // Closing TLS itself would wait for the client.
}

// close refuses more output, and waits until the queue is sent.
func (o *outbox) close() {
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.drained.Wait()
}
