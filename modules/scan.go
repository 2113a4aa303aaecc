package modules

import (
	"errors"
	"fmt"
)

// maxArgs is how many arguments a command may declare.
const maxArgs = 64

// argSet is a set of indexes into Command.Args.
type argSet uint64

func (s argSet) has(i int) bool { return s&(1<<i) != 0 }

// grammar says which argument each word of a request belongs to.
//
// Positional arguments are filled in order. A word is read as a keyword only
// where it cannot be a required value, so that a key or an owner may be called
// "WAIT". A list runs up to the next keyword, but a required list that is
// declared last takes all that follows, so its items may be any text too.
type grammar struct {
	positional []int // Indexes into Command.Args, as are keywords.
	keywords   []int
	required   int // How many of positional must be given. They come first.
	leading    int // How many of those are declared before any keyword.
}

func newGrammar(args []Arg) (grammar, error) {
	var g grammar
	for i := range args {
		arg := &args[i]
		for _, earlier := range args[:i] {
			switch {
			case earlier.Name == arg.Name:
				return g, fmt.Errorf("two arguments are named '%s'", arg.Name)
			case arg.Token != "" && earlier.Token == arg.Token:
				return g, fmt.Errorf("two arguments have the token %s", arg.Token)
			case arg.Token != "" || earlier.Token != "":
			case earlier.Multiple:
				return g, fmt.Errorf("argument '%s' needs a token, since it follows the list '%s'", arg.Name, earlier.Name)
			case earlier.Optional && !arg.Optional:
				return g, fmt.Errorf("required argument '%s' cannot follow the optional '%s'", arg.Name, earlier.Name)
			}
		}
		if arg.Token != "" {
			g.keywords = append(g.keywords, i)
			continue
		}
		g.positional = append(g.positional, i)
		if !arg.Optional {
			g.required++
			if len(g.keywords) == 0 {
				g.leading++
			}
		}
	}
	return g, nil
}

// scanner walks over the values in a request, without allocating.
type scanner struct {
	command *Command
	words   [][]byte

	at    int // The current value's position in words. A pure token is its own value.
	arg   int // The argument that it belongs to.
	given argSet
	err   error

	filled int  // How many positional arguments have been given.
	inList bool // Whether arg can take another value.
}

func (c *Command) scan(words [][]byte) scanner { return scanner{command: c, words: words} }

// next moves to the next value. It is false at the end, and once err is set.
func (s *scanner) next() bool {
	if s.at++; s.at >= len(s.words) {
		return false
	}
	args, g := s.command.Args, &s.command.grammar
	if s.inList && s.arg == len(args)-1 && !args[s.arg].Optional && s.filled >= g.required {
		return true
	}
	toSpare := len(s.words)-s.at > g.required-s.filled
	if s.filled >= g.leading && toSpare {
		for _, i := range g.keywords {
			if equalFold(args[i].Token, s.words[s.at]) {
				return s.enterKeyword(i)
			}
		}
	}
	switch {
	case s.inList && toSpare:
	case s.filled < len(g.positional):
		s.enter(g.positional[s.filled])
		s.filled++
	case len(g.keywords) == 0:
		s.err = errors.New("ERR wrong number of arguments for '" + s.command.Name + "' command")
	default:
		s.err = fmt.Errorf("ERR syntax error, unexpected %+.64q", s.words[s.at])
	}
	return s.err == nil
}

func (s *scanner) enterKeyword(i int) bool {
	arg := &s.command.Args[i]
	if arg.Type != PureToken {
		s.at++
	}
	switch {
	case s.given.has(i) && !arg.Multiple:
		s.err = arg.errorf("is given more than once")
	case s.at == len(s.words):
		s.err = arg.errorf("needs a value")
	}
	s.enter(i)
	return s.err == nil
}

func (s *scanner) enter(i int) {
	s.arg, s.inList = i, s.command.Args[i].Multiple
	s.given |= 1 << i
}
