// Package tracking knows which clients may have cached which keys, and tells
// them when those keys change.
//
// Its callers hold a key's lock when they say that it was read or has changed,
// so the table sees the two in the order in which they happened. Keys are spread
// over partitions, each with its own mutex. Prefixes change only under all of them.
package tracking

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

const partitions = 64

// Client is one connection, from the time it turns tracking on until it turns it off.
type Client struct {
	// NoLoop spares the client the news of its own changes.
	NoLoop atomic.Bool

	id     int64
	notify Notify
	closed atomic.Bool
	// prefixes are in order, and none begins with another.
	prefixes []string
}

// Notify tells a client that keys have changed or, given none, that any may have.
// The news may leave once the journal is durable up to offset. It must not wait.
type Notify func(keys [][]byte, offset int64)

func (c *Client) invalidate(keys [][]byte, offset int64) {
	if !c.closed.Load() {
		c.notify(keys, offset)
	}
}

// Table is what a server tracks. The zero value is ready.
type Table struct {
	partitions [partitions]partition
	keys       atomic.Int64
	broadcasts broadcasts

	mu      sync.Mutex // Guards what follows, and is locked before any partition.
	clients map[*Client]struct{}
	lastID  int64
}

type partition struct {
	mu sync.Mutex
	// readers lists, in order of ID, who has read each key since it last changed.
	readers map[string][]*Client
	items   int
	_       cpu.CacheLinePad
}

var seed = maphash.MakeSeed()

func (t *Table) partitionOf(key []byte) *partition {
	return &t.partitions[maphash.Bytes(seed, key)%partitions]
}

// Open adds a client.
func (t *Table) Open(notify Notify) *Client {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	c := &Client{id: t.lastID, notify: notify}
	if t.clients == nil {
		t.clients = map[*Client]struct{}{}
	}
	t.clients[c] = struct{}{}
	return c
}

// Close removes a client. The keys that it has read stay in the table until they
// change or make room for others, or until no client is left.
func (t *Table) Close(c *Client) {
	c.closed.Store(true)
	t.removePrefixes(c)
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.clients, c); len(t.clients) == 0 {
		t.forgetAll()
	}
}

// Read notes that c may cache key.
func (t *Table) Read(c *Client, key []byte) {
	p := t.partitionOf(key)
	p.mu.Lock()
	defer p.mu.Unlock()
	byID := func(reader *Client, id int64) int { return cmp.Compare(reader.id, id) }
	readers, known := p.readers[string(key)]
	if _, found := slices.BinarySearchFunc(readers, c.id, byID); found {
		return
	}
	if !known {
		t.keys.Add(1)
		if p.readers == nil {
			p.readers = map[string][]*Client{}
		}
	}
	p.items -= len(readers)
	if len(readers) == cap(readers) { // A key that never changes must not gather closed clients for ever.
		readers = slices.DeleteFunc(readers, func(reader *Client) bool { return reader.closed.Load() })
	}
	i, _ := slices.BinarySearchFunc(readers, c.id, byID)
	readers = slices.Insert(readers, i, c)
	p.items += len(readers)
	p.readers[string(key)] = readers
}

// Changed tells the readers of key at once, and leaves it to batch to tell those
// who follow its prefixes. author is the client that changed it, or nil.
func (t *Table) Changed(key []byte, author *Client, offset int64, batch *Batch) {
	p := t.partitionOf(key)
	p.mu.Lock()
	defer p.mu.Unlock()
	t.invalidate(p, key, author, offset)
	t.broadcasts.match(key, author, batch)
}

// invalidate tells under the partition's mutex. Otherwise a writer could find the
// key gone from the table, and have its reply before the readers had been told.
func (t *Table) invalidate(p *partition, key []byte, author *Client, offset int64) {
	readers, known := p.readers[string(key)]
	if !known {
		return
	}
	delete(p.readers, string(key))
	p.items -= len(readers)
	t.keys.Add(-1)
	keys := [][]byte{key}
	for _, c := range readers {
		if c != author || !c.NoLoop.Load() {
			c.invalidate(keys, offset)
		}
	}
}

// Flushed forgets every key, and leaves it to batch to tell every client.
func (t *Table) Flushed(batch *Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetAll()
	if batch.flushed == nil {
		batch.flushed = slices.Collect(maps.Keys(t.clients))
	}
}

func (t *Table) forgetAll() {
	for i := range t.partitions {
		p := &t.partitions[i]
		p.mu.Lock()
		t.keys.Add(-int64(len(p.readers)))
		p.readers, p.items = nil, 0
		p.mu.Unlock()
	}
}

// Trim invalidates random keys until at most limit are left. Zero is no limit.
func (t *Table) Trim(limit int64) {
	for limit > 0 && t.keys.Load() > limit {
		p := &t.partitions[rand.IntN(partitions)]
		p.mu.Lock()
		for key := range p.readers {
			t.invalidate(p, []byte(key), nil, 0)
			break
		}
		p.mu.Unlock()
	}
}

// Clients returns the number of clients.
func (t *Table) Clients() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.clients)
}

// Size counts the keys, the pairs of a key and a reader, and the prefixes.
func (t *Table) Size() (keys, items, prefixes int) {
	t.exclusively(func() {
		for i := range t.partitions {
			items += t.partitions[i].items
		}
		keys, prefixes = int(t.keys.Load()), len(t.broadcasts.listeners)
	})
	return keys, items, prefixes
}

// exclusively runs work under every partition's mutex.
func (t *Table) exclusively(work func()) {
	for i := range t.partitions {
		t.partitions[i].mu.Lock()
		defer t.partitions[i].mu.Unlock()
	}
	work()
}
