package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"
)

// requests is the words of each request in a line of a family.
type requests [][]string

// placeholders stand for a collection, an item, another item, and the number of items.
const placeholders = "@#?&"

func parse(line string) (r requests) {
	for request := range strings.SplitSeq(line, "; ") {
		if request != "" {
			r = append(r, strings.Fields(request))
		}
	}
	return r
}

// variables returns the distinct words that have a placeholder.
func (r requests) variables() (keys, args []string) {
	for _, word := range slices.Concat(r...) {
		switch {
		case !strings.ContainsAny(word, placeholders) || slices.Contains(keys, word) || slices.Contains(args, word):
		case word[0] == '@':
			keys = append(keys, word)
		default:
			args = append(args, word)
		}
	}
	return keys, args
}

// lua returns code that makes the requests and returns the last reply. The formats
// turn the number of a key, or of another argument, into its name.
func (r requests) lua(keyFormat, argFormat string) string {
	keys, args := r.variables()
	var calls []string
	for _, words := range r {
		var values []string
		for _, word := range words {
			if i := slices.Index(keys, word); i >= 0 {
				values = append(values, fmt.Sprintf(keyFormat, i+1))
			} else if i := slices.Index(args, word); i >= 0 {
				values = append(values, fmt.Sprintf(argFormat, i+1))
			} else {
				values = append(values, strconv.Quote(word))
			}
		}
		calls = append(calls, "redis.call("+strings.Join(values, ", ")+")")
	}
	calls[len(calls)-1] = "return " + calls[len(calls)-1]
	return strings.Join(calls, " ")
}

// module returns code that registers the requests as one command.
func (r requests) module(name string) string {
	keys, args := r.variables()
	var names, declared []string
	declare := func(prefix, kind string, n int) {
		for i := range n {
			names = append(names, prefix+strconv.Itoa(i+1))
			declared = append(declared, fmt.Sprintf("{name = %q, type = %q}", names[len(names)-1], kind))
		}
	}
	declare("key", "key", len(keys))
	declare("arg", "string", len(args))
	return fmt.Sprintf("redis.register_command{name = %q, args = {%s}, callback = function(%s) %s end}\n",
		name, strings.Join(declared, ", "), strings.Join(names, ", "), r.lua("key%d", "arg%d"))
}

// appendRequests encodes requests with their placeholders filled in.
func (size shape) appendRequests(dst []byte, requests requests, collection, item int) []byte {
	other := 1 + rand.IntN(size.items)
	for _, words := range requests {
		dst = redcon.AppendArray(dst, len(words))
		for _, word := range words {
			text := make([]byte, 0, 64)
			for _, c := range []byte(word) {
				if at := strings.IndexByte(placeholders, c); at < 0 {
					text = append(text, c)
				} else {
					text = strconv.AppendInt(text, int64([]int{collection, item, other, size.items}[at]), 10)
				}
			}
			dst = redcon.AppendBulk(dst, text)
		}
	}
	return dst
}
