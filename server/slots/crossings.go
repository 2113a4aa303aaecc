package slots

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// Crossing is a command, trigger or timer that has done what only a single shard allows.
type Crossing struct {
	Kind, Name string
	Count      int64
}

// Crossings counts them. The zero value is empty, and any goroutine may use it.
type Crossings struct {
	mu     sync.RWMutex
	counts map[Crossing]*atomic.Int64
}

// Add counts one.
func (c *Crossings) Add(kind, name string) {
	id := Crossing{Kind: kind, Name: name}
	c.mu.RLock()
	count := c.counts[id]
	c.mu.RUnlock()
	if count == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.counts == nil {
			c.counts = map[Crossing]*atomic.Int64{}
		}
		count = cmp.Or(c.counts[id], new(atomic.Int64))
		c.counts[id] = count
	}
	count.Add(1)
}

// List returns them in order of kind and name.
func (c *Crossings) List() (list []Crossing) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for id, count := range c.counts {
		list = append(list, Crossing{id.Kind, id.Name, count.Load()})
	}
	slices.SortFunc(list, func(a, b Crossing) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return list
}

// Reset forgets them.
func (c *Crossings) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts = nil
}
