package tracking

import (
	"bytes"
	"slices"
	"strings"
)

// broadcasts are the prefixes of BCAST mode, whose clients hear of every change to a
// matching key, whatever they have read.
type broadcasts struct {
	listeners map[string]*prefixListeners
	// lengths counts the prefixes of each length. A key is looked up once for each.
	lengths map[int]int
}

// prefixListeners are the clients of one prefix. A Batch may still be reading the
// list, so elements are never overwritten.
type prefixListeners struct {
	clients []*Client
}

// Prefixes lists what c follows, in order.
func (c *Client) Prefixes() []string { return c.prefixes }

// Overlap finds one of prefixes that begins with, or is the beginning of, another
// of them or one that c follows. A key would be announced twice for such a pair.
// c may be nil.
func Overlap(c *Client, prefixes []string) (prefix, other string, followed, found bool) {
	var old []string
	if c != nil {
		old = c.prefixes
	}
	// In order, a prefix is followed directly by those that begin with it.
	for _, prefix := range prefixes {
		i, _ := slices.BinarySearch(old, prefix)
		for _, other := range old[max(i-1, 0):min(i+1, len(old))] {
			if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
				return prefix, other, true, true
			}
		}
	}
	sorted := slices.Sorted(slices.Values(prefixes))
	for i := 1; i < len(sorted); i++ {
		if prefix, other = sorted[i-1], sorted[i]; strings.HasPrefix(other, prefix) {
			if slices.Index(prefixes, other) < slices.Index(prefixes, prefix) {
				prefix, other = other, prefix
			}
			return prefix, other, false, true
		}
	}
	return "", "", false, false
}

// Follow tells c of each change to a key with one of the prefixes, which must
// have no Overlap.
func (t *Table) Follow(c *Client, prefixes []string) {
	c.prefixes = append(c.prefixes, prefixes...)
	slices.Sort(c.prefixes)
	t.exclusively(func() {
		b := &t.broadcasts
		if b.listeners == nil {
			b.listeners, b.lengths = map[string]*prefixListeners{}, map[int]int{}
		}
		for _, prefix := range prefixes {
			f := b.listeners[prefix]
			if f == nil {
				f = new(prefixListeners)
				b.listeners[prefix] = f
				b.lengths[len(prefix)]++
			}
			f.clients = append(f.clients, c)
		}
	})
}

func (t *Table) removePrefixes(c *Client) {
	if len(c.prefixes) == 0 {
		return
	}
	t.exclusively(func() {
		b := &t.broadcasts
		for _, prefix := range c.prefixes {
			f := b.listeners[prefix]
			i := slices.Index(f.clients, c)
			if f.clients = slices.Concat(f.clients[:i], f.clients[i+1:]); len(f.clients) > 0 {
				continue
			}
			delete(b.listeners, prefix)
			if b.lengths[len(prefix)]--; b.lengths[len(prefix)] == 0 {
				delete(b.lengths, len(prefix))
			}
		}
	})
}

func (b *broadcasts) match(key []byte, author *Client, batch *Batch) {
	for length := range b.lengths {
		if length > len(key) {
			continue
		}
		if f := b.listeners[string(key[:length])]; f != nil {
			batch.add(f, key, author)
		}
	}
}

// Batch gathers one transaction's broadcasts, so that a client gets one message
// for each prefix and one for all flushes. The zero value is ready.
type Batch struct {
	flushed []*Client
	pending map[*prefixListeners]*pendingKeys
	// author is the one client that can have made changes in a transaction.
	author *Client
}

// pendingKeys is what one prefix's clients have yet to hear.
type pendingKeys struct {
	clients []*Client
	// foreign has the keys whose change was not the author's, as when they expired.
	keys, foreign [][]byte
}

func (b *Batch) add(f *prefixListeners, key []byte, author *Client) {
	n := b.pending[f]
	if n == nil {
		if b.pending == nil {
			b.pending = map[*prefixListeners]*pendingKeys{}
		}
		n = new(pendingKeys)
		b.pending[f] = n
	}
	n.clients, n.keys = f.clients, append(n.keys, key)
	if author != nil {
		b.author = author
	} else {
		n.foreign = append(n.foreign, key)
	}
}

// Empty reports whether Send has nothing to do.
func (b *Batch) Empty() bool { return b.flushed == nil && b.pending == nil }

// Send tells the clients and empties the batch. The keys given to Changed must
// still hold, and so must their locks.
func (b *Batch) Send(offset int64) {
	for _, c := range b.flushed {
		c.invalidate(nil, offset)
	}
	for _, n := range b.pending {
		all := distinct(n.keys)
		for _, c := range n.clients {
			if c != b.author || !c.NoLoop.Load() {
				c.invalidate(all, offset)
			} else if len(n.foreign) > 0 {
				c.invalidate(distinct(n.foreign), offset)
			}
		}
	}
	*b = Batch{}
}

func distinct(keys [][]byte) [][]byte {
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}
