// Package prefix finds the values whose prefix a key starts with. Add them all to an
// Index, which any number of goroutines may then Match against.
package prefix

import "slices"

// Index is a radix tree. The zero Index is empty.
type Index[T any] struct {
	// label is what a key must have here, before the byte that picks a child.
	label    string
	children *[256]*Index[T]
	// values are those of this prefix and of all shorter ones, in the order of Add.
	values []T
}

// Add makes v a match for every key that starts with prefix.
func (n *Index[T]) Add(prefix string, v T) { n.add(prefix, v, nil) }

func (n *Index[T]) add(prefix string, v T, inherited []T) {
	common := 0
	for common < min(len(prefix), len(n.label)) && prefix[common] == n.label[common] {
		common++
	}
	if common < len(n.label) {
		rest, branch := *n, n.label[common]
		rest.label = n.label[common+1:]
		*n = Index[T]{label: n.label[:common], children: new([256]*Index[T]), values: inherited}
		n.children[branch] = &rest
	}
	if common == len(prefix) {
		n.addToAll(v)
		return
	}
	if n.children == nil {
		n.children = new([256]*Index[T])
	}
	child := &n.children[prefix[common]]
	if *child == nil {
		*child = &Index[T]{label: prefix[common+1:], values: n.values}
	}
	(*child).add(prefix[common+1:], v, n.values)
}

func (n *Index[T]) addToAll(v T) {
	if n.values = append(slices.Clip(n.values), v); n.children != nil {
		for _, child := range n.children {
			if child != nil {
				child.addToAll(v)
			}
		}
	}
}

// Match returns the values for key, in the order in which they were added.
func (n *Index[T]) Match(key []byte) (values []T) {
	for n != nil && len(key) >= len(n.label) && (n.label == "" || string(key[:len(n.label)]) == n.label) {
		if values = n.values; len(key) == len(n.label) || n.children == nil {
			break
		}
		n, key = n.children[key[len(n.label)]], key[len(n.label)+1:]
	}
	return values
}
