// Package workload makes seeded random requests from the command table, for tests.
//
// A request follows its row's Syntax, and takes its values from small pools, so
// that most requests succeed and meet what earlier ones left. A new command
// needs no work here unless its Syntax has a new kind of argument (values.go).
//
// This package's tests check what must hold of every command. They are short
// unless -scale multiplies their steps; -seed picks other sequences.
package workload

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"moonbase/server"
	"moonbase/server/command"
	"moonbase/server/syntax"
)

// Request is one command, with the row that it was made from.
type Request struct {
	Command *command.Spec
	Words   []string
}

// Has reports whether token is among the words.
func (r Request) Has(token string) bool { return slices.Contains(r.Words, token) }

// Generator makes one sequence of requests.
type Generator struct {
	*rand.Rand
	// Timeless keeps every deadline and idle time far from the present, and makes
	// no stream ID from the server's clock. Servers whose clocks differ by minutes
	// then behave alike.
	Timeless bool
	// Payloads are what RESTORE is sent for the keys of each family, and what
	// FUNCTION RESTORE is sent under "scripting".
	Payloads map[string]string

	now      func() time.Time
	commands []*command.Spec
	rows     map[string]*command.Spec
	syntax   map[*command.Spec][]syntax.Arg
	made     int
	focus    string
	entries  map[string][]string // The latest IDs sent to each stream.
}

// New returns a Generator of requests for commands. now is the server's clock.
func New(seed uint64, now func() time.Time, commands []*command.Spec) *Generator {
	g := &Generator{
		Rand: rand.New(rand.NewPCG(seed, 0)), Payloads: map[string]string{}, now: now, commands: commands,
		rows: map[string]*command.Spec{}, syntax: map[*command.Spec][]syntax.Arg{}, entries: map[string][]string{},
	}
	for _, cmd := range server.Builtins() {
		g.rows[cmd.Name] = cmd
	}
	return g
}

// Commands returns the rows that have a handler and that keep accepts.
func Commands(keep func(*command.Spec) bool) []*command.Spec {
	return slices.DeleteFunc(server.Builtins(), func(cmd *command.Spec) bool { return cmd.Run == nil || !keep(cmd) })
}

// Families are the groups of commands that have keys of their own. Key names them.
var Families = []string{"string", "bitmap", "hyperloglog", "hash", "list", "set", "sorted-set", "geo", "stream"}

// builders are the commands that give each family's others something to work on.
var builders = map[string][]string{
	"string": {"set"}, "bitmap": {"setbit"}, "hyperloglog": {"pfadd"}, "hash": {"hset", "hset", "hsetex"},
	"list": {"rpush"}, "set": {"sadd"}, "sorted-set": {"zadd"}, "geo": {"geoadd"},
	"stream": {"xadd", "xadd", "xadd", "xgroup|create", "xreadgroup", "xreadgroup"},
}

// focusLength is how many requests in a row mostly keep to one group, which lets
// its keys reach states that take many steps.
const focusLength = 60

// Next returns a request for one of the Generator's commands, or one that adds data.
func (g *Generator) Next() Request {
	if g.made++; g.made%focusLength == 1 {
		g.focus = pick(g, g.commands...).Group
	}
	if g.oneIn(3) {
		return g.Build(g.focus)
	}
	cmd := pick(g, g.commands...)
	for strays := g.oneIn(12); !strays && cmd.Group != g.focus; {
		cmd = pick(g, g.commands...)
	}
	return g.Request(cmd)
}

// Build returns a request that is likely to add to a key that a group's commands use.
func (g *Generator) Build(group string) Request {
	return g.Request(g.rows[pick(g, builders[g.familyOf(group)]...)])
}

// Request returns a request for cmd.
func (g *Generator) Request(cmd *command.Spec) Request {
	if g.syntax[cmd] == nil {
		g.syntax[cmd] = cmd.Arguments()
	}
	d := draft{Generator: g, Request: Request{cmd, strings.Split(strings.ToUpper(cmd.Name), "|")}, family: g.familyOf(cmd.Group)}
	d.addAll(g.syntax[cmd])
	d.fillBounds()
	return d.Request
}

func (g *Generator) familyOf(group string) string {
	if builders[group] != nil {
		return group
	}
	return pick(g, Families...)
}

func (g *Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// draft is a request in the making.
type draft struct {
	*Generator
	Request
	family string
	keys   []string
	// repeats, once drawn, is the length of each list in the request, as numkeys
	// must agree with the keys, and the keys with their weights or IDs.
	repeats int
	// bounds are the places of the words that wait for fillBounds.
	bounds []int
}

// bulkRepeats is past the size of every packed collection.
const bulkRepeats = 140

func (d *draft) addAll(args []syntax.Arg) {
	for _, arg := range args {
		counted := arg.Multiple && arg.Type == syntax.Key && d.repeats > 0
		if !arg.Optional || counted || d.IntN(10) < chanceOf(arg) {
			d.add(arg)
		}
	}
}

// chanceOf says how many requests in ten have an optional argument.
func chanceOf(arg syntax.Arg) int {
	switch {
	case strings.Contains(arg.Name, "threshold"): // Streams would hardly grow.
		return 1
	case arg.Token == "" && arg.Type != syntax.OneOf, arg.Token == "MKSTREAM":
		return 7
	}
	return 3
}

func (d *draft) add(arg syntax.Arg) {
	if arg.Token != "" && (arg.Token != "*" || !d.Timeless) {
		d.Words = append(d.Words, arg.Token)
	} else if arg.Token != "" {
		d.Words = append(d.Words, d.newID())
	}
	times := 1
	if arg.Multiple {
		if d.repeats == 0 && slices.Contains(builders[d.family], d.Command.Name) && d.family != "stream" && d.oneIn(20) {
			d.repeats = bulkRepeats
		}
		times = d.listLength()
	}
	for range times {
		switch arg.Type {
		case syntax.PureToken:
		case syntax.OneOf:
			d.add(pick(d.Generator, arg.Args...))
		case syntax.Block:
			d.addAll(arg.Args)
		default:
			d.Words = append(d.Words, d.value(arg))
		}
	}
}

func (d *draft) listLength() int {
	if d.repeats == 0 {
		d.repeats = pick(d.Generator, 1, 1, 2, 2, 3, 4)
		if d.Has("STREAMS") { // The request fails unless all of them have the group.
			d.repeats = pick(d.Generator, 1, 1, 1, 2)
		}
	}
	return d.repeats
}

// Spoil returns r with one of its arguments dropped, repeated or replaced by one of words.
func (g *Generator) Spoil(r Request, words []string) Request {
	name := 1 + strings.Count(r.Command.Name, "|")
	r.Words = slices.Clone(r.Words)
	switch at := name + g.IntN(max(len(r.Words)-name, 1)); {
	case at == len(r.Words) || g.oneIn(12):
		r.Words = append(r.Words, pick(g, words...))
	case g.oneIn(8):
		r.Words = slices.Delete(r.Words, at, at+1)
	case g.oneIn(8):
		r.Words = slices.Insert(r.Words, at, r.Words[at])
	default:
		r.Words[at] = pick(g, words...)
	}
	return r
}
