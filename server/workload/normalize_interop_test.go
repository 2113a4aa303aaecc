//go:build interop

package workload_test

import (
	"regexp"
	"slices"
	"strings"

	"moonbase/server/workload"
)

// knownDifferences are all the ways in which a reply may differ from Redis's, each
// as patterns for the request and for Redis's reply. docs/differences.md has them too.
var knownDifferences = []struct{ request, redis string }{
	{`^DUMP`, `^\$`},            // The encodings differ, though each server restores the other's.
	{`^MEMORY USAGE`, `^:`},     // So do the sizes,
	{`^OBJECT ENCODING`, `^\$`}, // and the points at which a collection changes its form.
}

func isKnown(r workload.Request, redis, moonbase string) bool {
	for _, known := range knownDifferences {
		if regexp.MustCompile(known.request).MatchString(strings.Join(r.Words, " ")) && regexp.MustCompile(known.redis).MatchString(redis) {
			return true
		}
	}
	return false
}

// unspoiled are commands in which a mistake could exhaust Redis or pass for a cursor.
var unspoiled = []string{"scan", "hscan", "sscan", "zscan"}

// settle returns the requests that stand for r, and the place of r among them. It
// pins down what the documentation leaves open, where that could change the data.
func settle(r workload.Request) (batch requests, at int) {
	name, words := r.Command.Name, r.Words
	switch {
	case len(words) < 2 || len(words) < max(r.Command.Arity, -r.Command.Arity):
	case name == "spop":
		return requests{words, {"SCARD", words[1]}, {"DEL", words[1]}}, 0
	case strings.HasSuffix(name, "scan"):
		words = append(words, "COUNT", "1000000")
	case r.ByLex(): // Such a range has a meaning only if all scores are equal.
		key := words[1]
		if name == "zrangestore" {
			key = words[2]
		}
		return requests{{"ZUNIONSTORE", key, "1", key, "WEIGHTS", "0"}, words}, 1
	case r.Has("ANY"):
		words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "ANY" })
	}
	return requests{words}, 0
}

// normalize takes out of a reply its random picks, idle times, and any order that has no meaning.
func normalize(r workload.Request, got *reply) {
	got.walk(func(part *reply) {
		if part.text == "-0" {
			part.text = "0"
		}
		switch part.kind {
		case '%':
			part.sort(2)
		case '~':
			part.sort(1)
		}
	})
	if got.kind == '-' {
		return
	}
	switch r.Command.Name {
	case "keys", "smembers", "sinter", "sunion", "sdiff", "hkeys", "hvals":
		got.sort(1)
	case "hgetall":
		got.sort(2)
	case "scan", "sscan", "hscan", "zscan":
		if r.Command.Name == "zscan" || r.Command.Name == "hscan" && !r.Has("NOVALUES") {
			got.items[1].sort(2)
		} else {
			got.items[1].sort(1)
		}
	case "geosearch", "georadius", "georadius_ro", "georadiusbymember", "georadiusbymember_ro":
		if !r.Has("ASC") && !r.Has("DESC") && !r.Has("COUNT") {
			got.sort(1)
		}
	case "randomkey", "spop", "srandmember", "hrandfield", "zrandmember", "object|idletime":
		got.walk(func(part *reply) { part.text = "" })
	case "xinfo|stream", "xinfo|consumers":
		got.drop(append([]string{"idle", "inactive"}, streamLayout...)...)
	case "xpending", "xreadgroup":
		got.walk(func(part *reply) {
			if len(part.items) == 4 && part.items[2].kind == ':' && part.items[3].kind == ':' {
				part.items[2].text = ""
			}
		})
	}
}

// clockTolerance is how far the times in a command's reply may differ: ten minutes.
func clockTolerance(command string) int {
	switch command {
	case "ttl", "httl", "expiretime", "hexpiretime":
		return 600
	case "pttl", "hpttl", "pexpiretime", "hpexpiretime", "xinfo|stream":
		return 600_000
	}
	return 0
}
