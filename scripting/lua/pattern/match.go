package pattern

import "strings"

// Poller is called regularly during a long search, which it may end by panicking.
// work is roughly the number of bytes examined since the last call.
type Poller interface{ Poll(work int) }

// pollInterval is roughly how many bytes a search examines between two polls.
const pollInterval = 1 << 10

// Span is the part subject[Start:End].
type Span struct{ Start, End int }

// Match receives the result of Find.
type Match struct {
	Span
	pattern  *Pattern
	captures [maxCaptures]Span
	work     int // since the last poll; it carries over from one Find to the next
}

// Capture returns capture i, counted from 0. The whole match stands in for the
// first capture of a pattern that has none. A position capture has only a Start.
func (m *Match) Capture(i int) (span Span, isPosition bool, err error) {
	switch kinds := m.pattern.captures; {
	case i == 0 && len(kinds) == 0:
		return m.Span, false, nil
	case i >= len(kinds):
		return Span{}, false, errCaptureIndex
	case kinds[i] == unfinished:
		return Span{}, false, errUnfinished
	default:
		return m.captures[i], kinds[i] == position, nil
	}
}

// choice is a repeat that can still match another length. There is at most one
// for each step. Captures need no undoing: steps run in order, so resuming at a
// choice sets all later ones again.
type choice struct {
	step     int
	from, to int // the bytes that the repeat holds now
}

// Find looks for the first match that starts at or after from, which is at most len(subject).
func (p *Pattern) Find(m *Match, subject string, from int, poller Poller) (bool, error) {
	var room [8]choice
	choices := room[:0]
	m.pattern = p
	for start := from; start <= len(subject); start++ {
		if p.first != nil { // Skipping ahead saves 72% on finding digits after 100 letters.
			for start < len(subject) && !p.first.has(subject[start]) {
				start++
				m.work++
			}
		}
		next, at := 0, start
		for {
			if m.work++; m.work > pollInterval {
				poller.Poll(m.work)
				m.work = 0
			}
			if next == len(p.steps) {
				m.Span = Span{start, at}
				return true, nil
			}
			s := &p.steps[next]
			ok := true
			switch s.op {
			case opOne:
				ok = at < len(subject) && s.set.has(subject[at])
				at++
			case opOptional:
				if at < len(subject) && s.set.has(subject[at]) {
					choices = append(choices, choice{next, at, at + 1})
					at++
				}
			case opLongest:
				if end := s.set.skip(subject, at); end > at {
					choices = append(choices, choice{next, at, end})
					m.work += end - at
					at = end
				}
			case opShortest:
				choices = append(choices, choice{next, at, at})
			case opOpen:
				m.captures[s.capture].Start = at
			case opClose:
				m.captures[s.capture].End = at
			case opFail:
				return false, p.err
			default:
				at, ok = m.test(s, subject, at)
			}
			if !ok {
				if choices = p.retry(choices, subject); len(choices) == 0 {
					break
				}
				last := &choices[len(choices)-1]
				next, at = last.step, last.to
			}
			next++
		}
		if p.anchored {
			break
		}
	}
	return false, nil
}

// retry moves the latest choice that has another length to that length, and
// drops the choices after it.
func (p *Pattern) retry(choices []choice, subject string) []choice {
	for ; len(choices) > 0; choices = choices[:len(choices)-1] {
		c := &choices[len(choices)-1]
		if s := &p.steps[c.step]; s.op != opShortest {
			if c.to > c.from {
				c.to--
				break
			}
		} else if c.to < len(subject) && s.set.has(subject[c.to]) {
			c.to++
			break
		}
	}
	return choices
}

// skip returns the index of the first byte at or after at that is not in the set.
func (s *set) skip(subject string, at int) int {
	if s == &anyByte { // This saves 41% on matching ".*" to 100 bytes.
		return len(subject)
	}
	for at < len(subject) && s.has(subject[at]) {
		at++
	}
	return at
}

// test runs one of the rarer steps, which match in one way or not at all.
func (m *Match) test(s *step, subject string, at int) (end int, ok bool) {
	switch s.op {
	case opBackref:
		if m.pattern.captures[s.capture] == position {
			return 0, false
		}
		span := m.captures[s.capture]
		text := subject[span.Start:span.End]
		m.work += len(text)
		return at + len(text), strings.HasPrefix(subject[at:], text)
	case opBalance:
		end, ok = balance(subject, at, s.left, s.right)
		m.work += end - at
		return end, ok
	case opFrontier:
		var before, after byte // Both ends of the subject count as a zero byte.
		if at > 0 {
			before = subject[at-1]
		}
		if at < len(subject) {
			after = subject[at]
		}
		return at, !s.set.has(before) && s.set.has(after)
	}
	return at, at == len(subject)
}

// balance matches %b, and returns how far it read.
func balance(subject string, at int, left, right byte) (end int, ok bool) {
	if at == len(subject) || subject[at] != left {
		return at, false
	}
	depth := 1
	for end = at + 1; end < len(subject) && depth > 0; end++ {
		switch subject[end] {
		case right:
			depth--
		case left:
			depth++
		}
	}
	return end, depth == 0
}
