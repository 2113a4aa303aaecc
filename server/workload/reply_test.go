package workload_test

import (
	"slices"
	"strconv"
	"strings"
)

// reply is a parsed reply. A map's items are its keys and values in turn.
type reply struct {
	kind  byte
	text  string
	items []reply
}

// parse reads what servertest.Conn has received.
func parse(raw string) reply {
	r, _ := parseNext(raw)
	return r
}

func parseNext(raw string) (r reply, rest string) {
	line, rest, _ := strings.Cut(raw, "\r\n")
	r.kind = line[0]
	n, _ := strconv.Atoi(line[1:])
	switch {
	case n < 0 && r.kind == '$':
		return reply{kind: '_', text: "bulk"}, rest
	case n >= 0 && (r.kind == '$' || r.kind == '='):
		r.text, rest = rest[:n], rest[n+2:]
	case n >= 0 && strings.Contains("*~>%", line[:1]):
		if r.kind == '%' {
			n *= 2
		}
		r.items = make([]reply, n)
		for i := range r.items {
			r.items[i], rest = parseNext(rest)
		}
	default:
		r.text = line[1:]
	}
	return r, rest
}

func (r reply) String() string { return string(r.append(nil)) }

func (r reply) append(text []byte) []byte {
	text = append(append(text, r.kind), r.text...)
	if r.items == nil {
		return text
	}
	text = append(text, '[')
	for _, item := range r.items {
		text = append(item.append(text), ' ')
	}
	return append(text, ']')
}

// walk visits r and all that it holds, innermost first.
func (r *reply) walk(visit func(*reply)) {
	for i := range r.items {
		r.items[i].walk(visit)
	}
	visit(r)
}

// sort orders the items in runs of width, by the first of each.
func (r *reply) sort(width int) {
	if len(r.items) == 0 {
		return
	}
	runs := slices.Collect(slices.Chunk(r.items, width))
	slices.SortFunc(runs, func(a, b []reply) int {
		if a[0].items == nil {
			return strings.Compare(a[0].text, b[0].text)
		}
		return strings.Compare(a[0].String(), b[0].String())
	})
	r.items = slices.Concat(runs...)
}

// drop removes each of names and the value that follows it, at any depth.
func (r *reply) drop(names ...string) {
	r.walk(func(r *reply) {
		for i := len(r.items) - 2; i >= 0; i -= 2 {
			if slices.Contains(names, r.items[i].text) {
				r.items = slices.Delete(r.items, i, i+2)
			}
		}
	})
}
