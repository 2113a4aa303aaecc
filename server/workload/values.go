package workload

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"moonbase/server/syntax"
)

// Databases is how many databases the requests use, and KeysPerFamily how many
// keys each family has in one.
const (
	Databases     = 2
	KeysPerFamily = 3
)

// Key returns the name of one of a family's keys.
func Key(family string, i int) string { return family + ":" + strconv.Itoa(i) }

// Library is the source of the function library called lib.
const Library = "#!lua name=lib\nredis.register_function('count', function(keys) return #keys end)"

var (
	// long is too long for a packed hash, set or sorted set, and huge for a packed list.
	long = strings.Repeat("long", 20)
	huge = strings.Repeat("huge", 600)

	elements = []string{"a", "a", "b", "b", "c", "d", "1", "1", "2", "3", "-7", "2.5", ""}
	indexes  = []string{"0", "0", "1", "2", "5", "100", "-1", "-1", "-2", "-5", "-100"}
	scores   = []string{"0", "1", "1", "2", "3", "-1", "2.5", "-0.25", "1e3", "inf", "-inf"}
	sizes    = []string{"1", "30", "120", "400", "5000", "200000"}
)

// pools gives an argument's values by "command argument", "family argument",
// "argument" or "type", whichever comes first.
var pools = map[string][]string{
	"integer": {"0", "1", "1", "2", "2", "3", "5", "150"},
	"double":  scores,

	"index": indexes, "start": indexes, "stop": indexes, "end": indexes,
	"lrem count": indexes, "srandmember count": indexes, "hrandfield count": indexes, "zrandmember count": indexes,
	"rank":   {"1", "2", "-1", "-2"},
	"offset": {"0", "0", "1", "2", "7"}, "bitmap offset": {"0", "1", "7", "8", "13", "100", "30000"},
	"setrange offset": {"0", "1", "5", "3000"},
	"cursor":          {"0"}, "timeout": {"0.01"},
	"db": {"0", "1"}, "destination-db": {"0", "1"}, "select index": {"0", "0", "1"}, "index1": {"0", "1"}, "index2": {"0", "1"},
	"pattern":      {"*", "*a*", "?", "[a-c1]*", "s*"},
	"sort pattern": {"#", "nosort", "string:*", "hash:*->a"}, "sort_ro pattern": {"#", "nosort", "string:*", "hash:*->a"},
	"type": {"string", "hash", "list", "set", "zset", "stream"},

	"increment": {"1", "-1", "5", "100"}, "decrement": {"1", "-3"}, "float": {"0.5", "-2", "1e2"},
	"incrbyfloat increment": {"0.1", "-2", "1e2"}, "hincrbyfloat increment": {"0.1", "-2", "1e2"}, "zincrby increment": scores,
	"lowerbound": {"-10", "0", "2"}, "upperbound": {"2", "4", "1000"},
	"bit": {"0", "1"}, "setbit value": {"0", "1", "1"}, "bitfield value": {"0", "1", "-3", "300", "9223372036854775807"},
	"encoding": {"u1", "u8", "i5", "i16", "u63", "i64"},

	"radius": sizes, "width": sizes, "height": sizes,
	"group": {"g", "g", "g", "h"}, "consumer": {"ann", "bob"},
	"entries-read": {"0", "2", "-1", "40"}, "entries-added": {"30", "1000"},

	"script": {"return {KEYS, ARGV}", "return redis.call('type', KEYS[1])"}, "function": {"count"},
	"function-code": {Library}, "library-name": {"lib"},
	"command": {"get", "mset", "zunionstore", "eval", "sort", "xread"}, "command-name": {"get", "xinfo|stream"},
}

// aliases are arguments that the syntax package does not know to be integers.
var aliases = map[string]string{
	"num-matches": "integer", "len": "integer", "min-match-len": "integer", "frequency": "integer", "protover": "integer",
	"numlocal": "integer", "numreplicas": "integer",
}

func (d *draft) value(arg syntax.Arg) string {
	if arg.Type == syntax.Key {
		return d.key()
	}
	if word, ok := d.computed(arg.Name); ok {
		return word
	}
	for _, name := range []string{d.Command.Name + " " + arg.Name, d.Command.Group + " " + arg.Name, arg.Name, aliases[arg.Name], string(arg.Type)} {
		if pool := pools[name]; pool != nil {
			return pick(d.Generator, pool...)
		}
	}
	return d.element()
}

func (d *draft) key() string {
	family := d.family
	if d.oneIn(40) {
		family = pick(d.Generator, Families...)
	}
	i := d.IntN(KeysPerFamily)
	if d.oneIn(2) && len(d.keys) == 0 { // One key gets a long history.
		i = 0
	}
	d.keys = append(d.keys, Key(family, i))
	return d.keys[len(d.keys)-1]
}

func (d *draft) element() string {
	switch {
	case d.repeats == bulkRepeats:
		return strconv.Itoa(d.IntN(2000))
	case d.oneIn(25):
		return pick(d.Generator, long, long, huge)
	}
	return pick(d.Generator, elements...)
}

// computed returns the values that depend on the clock or on other words.
func (d *draft) computed(name string) (word string, ok bool) {
	if d.Command.Group == "stream" {
		if word, ok = d.streamValue(name); ok {
			return word, true
		}
	}
	now := d.now().UnixMilli()
	switch name {
	case "numkeys", "numfields", "numids":
		word = strconv.Itoa(d.listLength())
	case "seconds":
		word = fmt.Sprint(d.duration() / 1000)
	case "milliseconds", "ttl":
		word = fmt.Sprint(d.duration())
	case "unix-time-seconds":
		word = fmt.Sprint(d.instant(now) / 1000)
	case "unix-time-milliseconds":
		word = fmt.Sprint(d.instant(now))
	case "longitude":
		word = fmt.Sprintf("%.5f", pick(d.Generator, 13.0, 13, 13, 179, -180)+d.Float64())
	case "latitude":
		word = fmt.Sprintf("%.5f", pick(d.Generator, 38.0, 38, 38, 84)+d.Float64())
	case "ifdeq-digest", "ifdne-digest":
		word = fmt.Sprintf("%016x", xxh3.HashString(d.element()))
	case "serialized-value":
		if word = d.Payloads[d.Command.Group]; word == "" {
			word = d.Payloads[d.family]
		}
	case "min", "max", "start", "stop":
		if d.Command.Group != "sorted-set" {
			return "", false
		}
		d.bounds = append(d.bounds, len(d.Words))
	default:
		return "", false
	}
	return word, true
}

// duration returns milliseconds. The long ones are hardly ever close to each other.
func (d *draft) duration() int64 {
	switch {
	case d.oneIn(12):
		return pick(d.Generator, int64(0), -5000)
	case !d.Timeless && d.oneIn(2):
		return 1 + d.Int64N(3000)
	}
	return 1e9 + d.Int64N(1e12)
}

func (d *draft) instant(now int64) int64 {
	if duration := d.duration(); duration > 0 {
		return now + duration
	}
	return 5000
}

// fillBounds writes the ends of a sorted set's range, whose kind a later token may give.
func (d *draft) fillBounds() {
	pool := indexes
	switch name := d.Command.Name; {
	case d.ByLex():
		pool = []string{"-", "-", "+", "+", "[a", "(a", "[c", "(2", "["}
	case d.Has("BYSCORE") || strings.HasSuffix(name, "score") || name == "zcount":
		pool = append([]string{"-inf", "+inf", "(1", "(3"}, scores...)
	}
	for _, at := range d.bounds {
		d.Words[at] = pick(d.Generator, pool...)
	}
}

// ByLex reports whether the request names a range of a sorted set's members.
func (r Request) ByLex() bool {
	return r.Has("BYLEX") || strings.Contains(r.Command.Name, "lex") && r.Command.Group == "sorted-set"
}

func (d *draft) streamValue(name string) (word string, ok bool) {
	switch {
	case name == "id" && d.Command.Name == "xadd", name == "last-id":
		return d.newID(), true
	case name == "id" && d.Command.Name == "xreadgroup" && !d.oneIn(4):
		return ">", true
	case name == "threshold" && d.Has("MAXLEN"):
		return pick(d.Generator, "0", "3", "8", "20", "20"), true
	case name == "start" && d.oneIn(2):
		return "-", true
	case name == "end" && d.oneIn(2):
		return "+", true
	case name == "start" || name == "end":
		return pick(d.Generator, "", "", "(") + d.oldID(), true
	case name == "threshold" || strings.HasSuffix(name, "id"):
		return d.oldID(), true
	case name == "min-idle-time" && d.Timeless:
		return pick(d.Generator, "0", "0", "500000000"), true
	case name == "min-idle-time":
		return pick(d.Generator, "0", "0", "50"), true
	case name == "ms":
		return fmt.Sprint(d.duration()), true
	}
	return "", false
}

// recentIDs is how many of a stream's last entries requests name.
const recentIDs = 8

func (d *draft) newID() string {
	key, id := d.keys[0], fmt.Sprint(d.now().UnixMilli())
	d.entries[key] = append(d.entries[key][max(len(d.entries[key])-recentIDs, 0):], id)
	if d.Command.Name != "xadd" {
		return id
	}
	return id + pick(d.Generator, "-0", "-*")
}

func (d *draft) oldID() string {
	ids := d.entries[pick(d.Generator, d.keys...)]
	if len(ids) == 0 || d.oneIn(6) {
		return "0"
	}
	return pick(d.Generator, ids...) + pick(d.Generator, "", "-0", "-0", "-0", "-0", "-1")
}
