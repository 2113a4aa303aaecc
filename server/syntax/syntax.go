// Package syntax parses the line that shows how a command is written, such as
//
//	key [NX|XX] <LEFT|RIGHT> [EX seconds] field value [field value ...]
//
// A word with a lower-case letter is an argument, and any other is a token that
// is sent as it stands. Square brackets make their content optional, and angle
// brackets only group it. "|" separates alternatives, and binds loosest.
// "[x ...]" is any number of x.
package syntax

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Type is the kind of an Arg, by its name in COMMAND DOCS.
type Type string

// The types. That of a plain argument follows from its name.
const (
	String    Type = "string"
	Key       Type = "key"
	Integer   Type = "integer"
	Double    Type = "double"
	PureToken Type = "pure-token" // Only the token.
	OneOf     Type = "oneof"      // One of Args.
	Block     Type = "block"      // All of Args, in order.
)

// Arg is one part of a command.
type Arg struct {
	Name string
	Type Type
	// Token, unless empty, is sent once before the rest.
	Token string
	// Summary is set only for the arguments of modules.
	Summary            string
	Optional, Multiple bool
	Args               []Arg
}

// maxSize bounds a line, and with it the depth of the parser's recursion.
const maxSize = 4096

var lexeme = regexp.MustCompile(`[\[\]<>|]|[^\[\]<>|\s]+`)

// Parse returns the parts that follow the command's name.
func Parse(line string) ([]Arg, error) {
	if len(line) > maxSize {
		return nil, fmt.Errorf("syntax is longer than %d bytes", maxSize)
	}
	p := parser{lexeme.FindAllString(line, -1)}
	if len(p.rest) == 0 {
		return nil, nil
	}
	args, err := p.alternatives()
	if err == nil && len(p.rest) > 0 {
		err = fmt.Errorf("unexpected %q", p.rest[0])
	}
	if err != nil {
		return nil, fmt.Errorf("syntax %q: %w", line, err)
	}
	return attachTokens(args), nil
}

type parser struct{ rest []string }

func (p *parser) accept(lexeme string) bool {
	if len(p.rest) == 0 || p.rest[0] != lexeme {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// alternatives returns a sequence, which is a lone OneOf if there is a choice.
func (p *parser) alternatives() ([]Arg, error) {
	var choices []Arg
	for {
		args, err := p.sequence()
		if err != nil {
			return nil, err
		}
		more := p.accept("|")
		if !more && choices == nil {
			return args, nil
		}
		if choices = append(choices, group(args)); !more {
			return []Arg{compound(OneOf, choices)}, nil
		}
	}
}

func (p *parser) sequence() (args []Arg, err error) {
	for err == nil && len(p.rest) > 0 && !slices.Contains([]string{"]", ">", "|", "..."}, p.rest[0]) {
		switch {
		case p.accept("["):
			args, err = p.optional(args)
		case p.accept("<"):
			var inner []Arg
			if inner, err = p.alternatives(); err == nil && !p.accept(">") {
				err = errors.New(`">" is missing`)
			}
			args = append(args, inner...)
		default:
			args, p.rest = append(args, word(p.rest[0])), p.rest[1:]
		}
	}
	if err == nil && len(args) == 0 {
		err = errors.New("a part is empty")
	}
	return args, err
}

// optional appends what is in square brackets to args. If that repeats the end
// of args, the two become one Arg.
func (p *parser) optional(args []Arg) ([]Arg, error) {
	inner, err := p.alternatives()
	if err != nil {
		return nil, err
	}
	repeats := p.accept("...")
	if !p.accept("]") {
		return nil, errors.New(`"]" is missing`)
	}
	arg := group(inner)
	if repeats {
		if arg.Token != "" && arg.Type != PureToken { // The token is repeated too.
			arg = compound(Block, []Arg{arg})
		}
		arg.Multiple = true
		if start := len(args) - len(inner); start >= 0 && reflect.DeepEqual(args[start:], inner) {
			return append(args[:start], arg), nil
		}
	}
	arg.Optional = true
	return append(args, arg), nil
}

func word(text string) Arg {
	if text == strings.ToUpper(text) {
		return Arg{Name: strings.ToLower(text), Type: PureToken, Token: text}
	}
	switch text {
	case "key", "source", "destination", "destkey", "newkey", "key1", "key2":
		return Arg{Name: text, Type: Key}
	case "count", "seconds", "milliseconds", "unix-time-seconds", "unix-time-milliseconds", "numkeys", "numfields",
		"index", "index1", "index2", "cursor", "limit":
		return Arg{Name: text, Type: Integer}
	case "score", "weight", "longitude", "latitude", "radius", "width", "height":
		return Arg{Name: text, Type: Double}
	}
	return Arg{Name: text, Type: String}
}

// group makes one Arg of a sequence.
func group(args []Arg) Arg {
	if args = attachTokens(args); len(args) == 1 {
		return args[0]
	}
	return compound(Block, args)
}

func compound(t Type, args []Arg) Arg {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return Arg{Name: strings.Join(names, "-"), Type: t, Args: args}
}

// attachTokens joins each token to the argument that always follows it.
func attachTokens(args []Arg) (joined []Arg) {
	for _, arg := range args {
		if n := len(joined); n > 0 && arg.Token == "" && !arg.Optional {
			if last := joined[n-1]; last.Type == PureToken && !last.Optional && !last.Multiple {
				arg.Token, joined = last.Token, joined[:n-1]
			}
		}
		joined = append(joined, arg)
	}
	return joined
}

// Format writes args in the form that Parse reads.
func Format(args []Arg) string {
	parts := make([]string, len(args))
	for i, arg := range args {
		parts[i] = arg.String()
	}
	return strings.Join(parts, " ")
}

func (a Arg) String() string {
	text := a.Name
	switch a.Type {
	case PureToken:
		text = a.Token
	case Block:
		text = Format(a.Args)
	case OneOf:
		choices := make([]string, len(a.Args))
		for i, choice := range a.Args {
			choices[i] = choice.String()
		}
		if text = strings.Join(choices, "|"); !a.Optional || a.Multiple || a.Token != "" {
			text = "<" + text + ">"
		}
	}
	if a.Multiple {
		text += " [" + text + " ...]"
	}
	if a.Token != "" && a.Type != PureToken {
		text = a.Token + " " + text
	}
	if a.Optional {
		text = "[" + text + "]"
	}
	return text
}

// LeastWords is the length of the shortest request that fits args, without the name.
func LeastWords(args []Arg) (n int) {
	for _, arg := range args {
		if arg.Optional {
			continue
		}
		if arg.Token != "" {
			n++
		}
		switch arg.Type {
		case PureToken:
		case Block:
			n += LeastWords(arg.Args)
		case OneOf:
			least := maxSize
			for i := range arg.Args {
				least = min(least, LeastWords(arg.Args[i:i+1]))
			}
			n += least
		default:
			n++
		}
	}
	return n
}
