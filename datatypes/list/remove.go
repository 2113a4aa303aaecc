package list

import (
	"bytes"
	"slices"
)

// matches says where the elements that Remove will delete are.
type matches struct {
	count       int
	first, last int   // the lowest and highest index
	indexes     []int // ascending; only when asked for
}

func (l *List) match(from End, element []byte, limit int, withIndexes bool) matches {
	length := l.Len()
	m := matches{first: length}
	i, step := 0, 1
	if from == Tail {
		i, step = length-1, -1
	}
	for found := range l.Walk(from, 0, length) {
		if bytes.Equal(found, element) {
			m.first, m.last = min(m.first, i), max(m.last, i)
			if withIndexes {
				m.indexes = append(m.indexes, i)
			}
			if m.count++; m.count == limit {
				break
			}
		}
		i += step
	}
	if from == Tail {
		slices.Reverse(m.indexes)
	}
	return m
}

// removeEqual deletes the elements equal to element from index first to last,
// which are both matches, in one pass.
func (d *deque) removeEqual(first, last int, element []byte) {
	if first == last {
		d.splice(first, 1)
		return
	}
	from, skip := d.locate(first)
	to, lastInChunk := d.locate(last)
	for k := from; k <= to; k, skip = k+1, 0 {
		c := &d.chunks[k]
		stop := c.count
		if k == to {
			stop = lastInChunk + 1
		}
		c.unshare()
		c.removeEqual(skip, stop, element)
	}
	d.tidy(from, to+1)
}

// insertEach undoes removeEqual: afterwards, element is at each of the indexes.
func (d *deque) insertEach(indexes []int, element []byte) {
	first := indexes[0]
	between := indexes[len(indexes)-1] + 1 - first - len(indexes)
	var span deque
	fill := func() {
		for ; len(indexes) > 0 && indexes[0] == first+span.length; indexes = indexes[1:] {
			span.push(Tail, element)
		}
	}
	fill()
	if between > 0 {
		d.forward(first, between, func(kept []byte) bool {
			span.push(Tail, kept)
			fill()
			return true
		})
	}
	d.paste(first, between, span.chunks)
}
