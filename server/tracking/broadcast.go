package tracking

import (
	"bytes"
	"slices"
	"strings"
)

// broadcasts are the prefixes whose followers hear of every change, whatever
// they have read.
type broadcasts struct {
	followers map[string]*followers
	// lengths counts the prefixes of each length. A key is looked up once for each.
	lengths map[int]int
}

// followers are the clients of one prefix. A Batch may still be reading the
// list, so elements are never overwritten.
type followers struct {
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
		if b.followers == nil {
			b.followers, b.lengths = map[string]*followers{}, map[int]int{}
		}
		for _, prefix := range prefixes {
			f := b.followers[prefix]
			if f == nil {
				f = new(followers)
				b.followers[prefix] = f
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
			f := b.followers[prefix]
			i := slices.Index(f.clients, c)
			if f.clients = slices.Concat(f.clients[:i], f.clients[i+1:]); len(f.clients) > 0 {
				continue
			}
			delete(b.followers, prefix)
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
		if f := b.followers[string(key[:length])]; f != nil {
			batch.add(f, key, author)
		}
	}
}

// Batch gathers one transaction's broadcasts, so that a client gets one message
// for each prefix and one for all flushes. The zero value is ready.
type Batch struct {
	flushed []*Client
	news    map[*followers]*news
	// author is the one client that can have made changes in a transaction.
	author *Client
}

// news is what one prefix's followers have yet to hear.
type news struct {
	clients []*Client
	// foreign has the keys whose change was not the author's, as when they expired.
	keys, foreign [][]byte
}

func (b *Batch) add(f *followers, key []byte, author *Client) {
	n := b.news[f]
	if n == nil {
		if b.news == nil {
			b.news = map[*followers]*news{}
		}
		n = new(news)
		b.news[f] = n
	}
	n.clients, n.keys = f.clients, append(n.keys, key)
	if author != nil {
		b.author = author
	} else {
		n.foreign = append(n.foreign, key)
	}
}

// Empty reports whether Send has nothing to do.
func (b *Batch) Empty() bool { return b.flushed == nil && b.news == nil }

// Send tells the clients and empties the batch. The keys given to Changed must
// still hold, and so must their locks.
func (b *Batch) Send(offset int64) {
	for _, c := range b.flushed {
		c.tell(nil, offset)
	}
	for _, n := range b.news {
		all := distinct(n.keys)
		for _, c := range n.clients {
			if c != b.author || !c.NoLoop.Load() {
				c.tell(all, offset)
			} else if len(n.foreign) > 0 {
				c.tell(distinct(n.foreign), offset)
			}
		}
	}
	*b = Batch{}
}

func distinct(keys [][]byte) [][]byte {
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}
