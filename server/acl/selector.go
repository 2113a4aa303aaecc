package acl

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"moonbase/datatypes/glob"
)

// Categories are Redis's, in its order.
var Categories = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "bitmap", "hyperloglog", "geo",
	"stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction", "scripting",
}

// moduleCategories are the other categories of Redis and Valkey. Each stands for
// the commands whose names have its prefix, should a module provide them.
var moduleCategories = map[string]string{
	"bloom": "bf.", "cuckoo": "cf.", "cms": "cms.", "topk": "topk.", "tdigest": "tdigest.",
	"json": "json.", "search": "ft.", "timeseries": "ts.",
	"array": noCommand, "vectorset": noCommand,
}

// noCommand is a prefix that no name has.
const noCommand = " "

// InCategory returns a test for the commands of a category, or nil if there is no such category.
func InCategory(name string) func(*Command) bool {
	rule, known := categoryRule(lower(name))
	if !known {
		return nil
	}
	return func(cmd *Command) bool { return rule.covers(&Request{Command: cmd}) }
}

func categoryRule(name string) (rule commandRule, known bool) {
	rule = commandRule{text: "@" + name, categories: CategoriesNamed(name), prefix: moduleCategories[name]}
	return rule, rule.categories != 0 || rule.prefix != ""
}

// CategorySet has a bit for each of Categories.
type CategorySet uint32

// CategoriesNamed returns the set of those names that are Categories.
func CategoriesNamed(names ...string) (set CategorySet) {
	for _, name := range names {
		if i := slices.Index(Categories, name); i >= 0 {
			set |= 1 << i
		}
	}
	return set
}

// Access is what a request does with a key. A request that does neither, such as
// EXISTS, still needs a pattern that matches.
type Access uint8

// The kinds of access.
const (
	Read Access = 1 << iota
	Write
)

// Command is what rules can tell of a command.
type Command struct {
	// Name is in lower case. A subcommand's is "parent|name", and it has a Parent.
	Name, Parent string
	Categories   CategorySet
}

// Request is a command with the keys and channels that it names.
type Request struct {
	Command *Command
	Args    [][]byte
	Keys    []Key
	// The channels are so many Args after the first. If Patterns is set, they are
	// patterns, and a rule must have the very same text.
	Channels int
	Patterns bool
	// ReadsAnyKey says that the data decides which further keys are read.
	ReadsAnyKey bool
	// Databases are those that the request uses or selects. It may hold EveryDatabase.
	Databases []int
}

// EveryDatabase stands for all databases at once.
const EveryDatabase = -1

// Key is one of a request's keys.
type Key struct {
	Index int // Among the request's Args.
	Needs Access
}

// Reason is why a request was refused. Of several, the greatest is reported.
type Reason uint8

// The reasons.
const (
	Allowed Reason = iota
	DeniedCommand
	DeniedDatabase
	DeniedKey
	DeniedChannel
	DeniedAuth
)

func (r Reason) String() string {
	return [...]string{"", "command", "database", "key", "channel", "auth"}[r]
}

// Denial is the verdict on a request. The zero value allows it.
type Denial struct {
	Reason Reason
	// Index is that of the key or channel among the request's Args.
	Index int
}

// Check returns the reason why u may not make the request. If every selector
// refuses, that is the reason of the one that came closest.
func (u *User) Check(r *Request) Denial {
	closest := Denial{Reason: DeniedCommand}
	for _, s := range u.selectors {
		switch d := s.check(r); {
		case d.Reason == Allowed:
			return d
		case d.Reason > closest.Reason, d.Reason == closest.Reason && d.Index > closest.Index:
			closest = d
		}
	}
	return closest
}

// MayListen reports whether u may stay subscribed to a channel or pattern.
func (u *User) MayListen(name []byte, isPattern bool) bool {
	return slices.ContainsFunc(u.selectors, func(s *Selector) bool { return s.allowsChannel(name, isPattern) })
}

// Selector is one set of commands, keys and channels that go together.
type Selector struct {
	// allCommands decides for a command that none of commands names. Of those
	// that do, the last decides.
	allCommands, allKeys, allChannels bool
	commands                          []commandRule
	keys, channels                    []pattern
	// databases is sorted. It is nil if all are allowed, and empty if none is.
	databases []int
}

type commandRule struct {
	allow bool
	// text is the rule without its sign.
	text string
	// A rule has categories, a prefix of names, or a command to which firstArg may add a condition.
	categories CategorySet
	prefix     string
	command    string
	firstArg   []byte
}

type pattern struct {
	glob   []byte
	grants Access
}

func (s *Selector) check(r *Request) Denial {
	if !s.allowsCommand(r) {
		return Denial{Reason: DeniedCommand}
	}
	if !s.allowsDatabases(r.Databases) {
		return Denial{Reason: DeniedDatabase}
	}
	for _, key := range r.Keys {
		if !s.allowsKey(r.Args[key.Index], key.Needs) {
			return Denial{DeniedKey, key.Index}
		}
	}
	if r.ReadsAnyKey && !s.allowsEveryKey(Read) {
		return Denial{Reason: DeniedKey}
	}
	for i := 1; i <= r.Channels; i++ {
		if !s.allowsChannel(r.Args[i], r.Patterns) {
			return Denial{DeniedChannel, i}
		}
	}
	return Denial{}
}

func (s *Selector) allowsCommand(r *Request) bool {
	for i := len(s.commands) - 1; i >= 0; i-- {
		if rule := &s.commands[i]; rule.covers(r) {
			return rule.allow
		}
	}
	return s.allCommands
}

func (rule *commandRule) covers(r *Request) bool {
	switch cmd := r.Command; {
	case rule.categories != 0:
		return rule.categories&cmd.Categories != 0
	case rule.prefix != "":
		return strings.HasPrefix(cmd.Name, rule.prefix)
	case rule.command != cmd.Name && rule.command != cmd.Parent:
		return false
	}
	return rule.firstArg == nil || len(r.Args) > 1 && len(r.Args[1]) == len(rule.firstArg) && bytes.EqualFold(r.Args[1], rule.firstArg)
}

func (s *Selector) allowsDatabases(used []int) bool {
	return s.databases == nil || !slices.ContainsFunc(used, func(db int) bool { return !slices.Contains(s.databases, db) })
}

func (s *Selector) allowsKey(key []byte, needs Access) bool {
	return s.allKeys || slices.ContainsFunc(s.keys, func(p pattern) bool { return p.grants&needs == needs && glob.Match(p.glob, key) })
}

func (s *Selector) allowsEveryKey(needs Access) bool {
	return s.allKeys || slices.ContainsFunc(s.keys, func(p pattern) bool { return p.grants&needs == needs && string(p.glob) == "*" })
}

func (s *Selector) allowsChannel(name []byte, isPattern bool) bool {
	matches := glob.Match
	if isPattern {
		matches = bytes.Equal
	}
	return s.allChannels || slices.ContainsFunc(s.channels, func(p pattern) bool { return matches(p.glob, name) })
}

// Commands returns the rules about commands.
func (s *Selector) Commands() []string {
	sign := map[bool]string{true: "+", false: "-"}
	rules := []string{sign[s.allCommands] + "@all"}
	for _, rule := range s.commands {
		rules = append(rules, sign[rule.allow]+rule.text)
	}
	return rules
}

// Keys returns the rules about keys.
func (s *Selector) Keys() []string {
	if s.allowsEveryKey(Read | Write) {
		return []string{"~*"}
	}
	var rules []string
	for _, p := range s.keys {
		rules = append(rules, [...]string{Read: "%R~", Write: "%W~", Read | Write: "~"}[p.grants]+string(p.glob))
	}
	return rules
}

// Channels returns the rules about channels.
func (s *Selector) Channels() []string {
	if s.allChannels {
		return []string{"&*"}
	}
	var rules []string
	for _, p := range s.channels {
		rules = append(rules, "&"+string(p.glob))
	}
	return rules
}

// Databases returns the rule about databases, or none if all are allowed.
func (s *Selector) Databases() []string {
	if s.databases == nil {
		return nil
	}
	if len(s.databases) == 0 {
		return []string{"resetdbs"}
	}
	var numbers []string
	for _, db := range s.databases {
		numbers = append(numbers, strconv.Itoa(db))
	}
	return []string{"db=" + strings.Join(numbers, ",")}
}

// forget drops the rules that a new one makes void: those with its text, and
// those about its subcommands.
func (s *Selector) forget(text string) {
	s.commands = slices.DeleteFunc(s.commands, func(old commandRule) bool {
		rest, related := strings.CutPrefix(old.text, text)
		return related && (rest == "" || rest[0] == '|')
	})
}
