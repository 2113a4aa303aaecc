//go:build interop

package workload_test

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"moonbase/server/workload"
)

// This file has all the ways in which a reply may differ from Redis's, apart from
// streamLayout. docs/differences.md tells users of them.

// unlike are the commands whose replies, unless errors, need only be of the same type.
var unlike = []string{
	"dump", "memory|usage", "object|encoding", // Each server stores values in its own way.
	"randomkey", "spop", "srandmember", "hrandfield", "zrandmember", "object|idletime", "lolwut",
}

// These commands differ in the events that they announce, or in whether they break a WATCH.
var (
	otherEvents = []string{"msetex", "bitfield"}
	otherWatch  = []string{
		"msetex", "bitfield", "ltrim", "xackdel", "xclaim", "xnack", "xsetid",
		"xgroup|create", "xgroup|createconsumer", "xgroup|delconsumer", "xgroup|destroy", "xgroup|setid",
	}
)

// settle returns the requests that stand for r, and the place of r among them, or
// none. It pins down what Redis leaves open, and avoids its faults.
func settle(r workload.Request) (batch requests, at int) {
	name, words := r.Command.Name, r.Words
	without := func(unwanted ...string) []string {
		return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(unwanted, word) })
	}
	switch {
	case len(words) < max(r.Command.Arity, -r.Command.Arity):
	case name == "set" && r.Has("GET") && malformedDigest(words): // Redis sends two replies.
		return nil, 0
	case name == "xreadgroup" && r.Has("CLAIM") && r.Has(">") && words[len(words)-2] != ">" && words[len(words)-3] != "STREAMS":
		return nil, 0 // Redis forgets CLAIM once it has read one stream's history.
	case name == "lset" && words[2] == "-9223372036854775808": // Redis takes it for an index.
		return nil, 0
	case name == "msetex": // Redis keeps a key that is given a past deadline until it is next used.
		return requests{words, slices.Concat([]string{"EXISTS"}, words[1:])}, 0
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
	case strings.HasPrefix(name, "sort") && r.Has("BY"): // Neither equal texts nor a set's members have an order.
		words = without("ALPHA")
		return requests{{"SDIFFSTORE", "copy", words[1]}, {"SORT", "copy", "ALPHA", "STORE", "copy"}, {"RENAME", "copy", words[1]}, words}, 3
	case r.Command.Group == "geo": // ANY is a random pick, and stored distances differ in their last digit.
		words = without("ANY")
		if i := slices.Index(words, "STOREDIST"); i > 0 && name == "geosearchstore" {
			return requests{words, {"ZPOPMIN", words[1], "1000"}}, 0
		} else if i > 0 && i+1 < len(words) {
			return requests{words, {"ZPOPMIN", words[i+1], "1000"}}, 0
		}
	}
	return requests{words}, 0
}

func malformedDigest(words []string) bool {
	i := max(slices.Index(words, "IFDEQ"), slices.Index(words, "IFDNE"))
	return i > 0 && i+1 < len(words) && len(words[i+1]) != 16
}

// round keeps so many digits of each number or, with -1, as few as tell it from all others.
// Zero loses its sign.
func round(r *reply, digits int) {
	r.walk(func(part *reply) {
		if x, err := strconv.ParseFloat(part.text, 64); err == nil && part.kind != ':' {
			part.text = strconv.FormatFloat(cmp.Or(x, 0), 'g', digits, 64)
		}
	})
}

// normalize takes out of a reply its random picks, idle times, and any order that has no meaning.
func normalize(r workload.Request, got *reply) {
	got.walk(func(part *reply) {
		if part.text == "-0" { // Whether a zero score keeps its sign depends on the form of the set.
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
		got.text = got.text[:min(len(got.text), 128)] // Moonbase quotes only the start of a long argument.
		return
	}
	if slices.Contains(unlike, r.Command.Name) {
		got.walk(func(part *reply) { part.text = "" })
	}
	if slices.Contains([]string{"zscan", "geopos", "increx"}, r.Command.Name) || r.Has("WITHCOORD") { // Redis may print more digits than it needs.
		round(got, -1)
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
