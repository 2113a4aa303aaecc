package modules

import (
	"moonbase/datatypes/resp"
	"moonbase/scripting"
)

// Command is one version of a module's command. It does not change.
type Command struct {
	Name    string // In lower case.
	Summary string
	Module  string
	// Arity counts the name too. If negative, it is the least number of words.
	Arity int
	// Flags always include scripting.Rollback.
	Flags scripting.Flags
	Args  []Arg
	// FirstKey and LastKey are the run of keys at fixed positions, as COMMAND
	// INFO gives it with a step of 1: both 0 for none, and LastKey -1 for all the rest.
	FirstKey, LastKey int
	// MovableKeys is set when there are other keys, which only AppendKeyIndexes finds.
	MovableKeys bool

	grammar  grammar
	callback *scripting.Callback
}

// AppendKeyIndexes appends the positions of the keys in args, whose first word
// is the command's name. Of arguments that Run would refuse, it may miss some.
func (c *Command) AppendKeyIndexes(indexes []int, args [][]byte) []int {
	if c.MovableKeys {
		for words := c.scan(args); words.next(); {
			if c.Args[words.arg].Type == Key {
				indexes = append(indexes, words.at)
			}
		}
		return indexes
	}
	for i := c.FirstKey; 0 < i && i < len(args) && (i <= c.LastKey || c.LastKey < 0); i++ {
		indexes = append(indexes, i)
	}
	return indexes
}

// Run checks args, whose first word is the command's name, and calls the
// command, as scripting.Script.Run does. A bad argument is a Failed outcome.
func (c *Command) Run(host scripting.Host, args [][]byte, reply resp.Reply) (scripting.Outcome, error) {
	var room [8]scripting.Argument
	values, err := c.parse(room[:0], args)
	if err != nil {
		reply.Error(err.Error())
		return scripting.Outcome{Failed: true}, nil
	}
	return c.callback.Run(host, len(c.Args), values, reply)
}

// parse appends what the callback receives for args, defaults included.
func (c *Command) parse(values []scripting.Argument, args [][]byte) ([]scripting.Argument, error) {
	words := c.scan(args)
	for words.next() {
		values = append(values, scripting.Argument{})
		values[len(values)-1].Index = words.arg
		if err := c.Args[words.arg].convert(&values[len(values)-1], args[words.at]); err != nil {
			return nil, err
		}
	}
	if words.err != nil {
		return nil, words.err
	}
	for i := range c.Args {
		arg := &c.Args[i]
		switch {
		case words.given.has(i):
		case !arg.Optional:
			return nil, arg.errorf("is missing")
		default:
			values = append(values, arg.absent...)
		}
	}
	return values, nil
}

// describe derives the arity and the key positions from the arguments.
func (c *Command) describe() {
	words, exact := 1, true
	position := 1 // Of the next positional argument, or 0 once that can vary.
	for i := range c.Args {
		arg := &c.Args[i]
		if !arg.Optional {
			words++
			if arg.Token != "" && arg.Type != PureToken {
				words++
			}
		}
		exact = exact && !arg.Optional && !arg.Multiple

		// A keyword may stand where an optional or a repeated argument could.
		if arg.Token != "" || (arg.Optional || arg.Multiple) && len(c.grammar.keywords) > 0 {
			position = 0
		}
		if arg.Type == Key {
			c.addKey(position, arg.Multiple)
		}
		if position > 0 {
			position++
		}
	}
	c.Arity = words
	if !exact {
		c.Arity = -words
	}
}

func (c *Command) addKey(position int, multiple bool) {
	if position == 0 || c.FirstKey != 0 && position != c.LastKey+1 {
		c.MovableKeys = true
		return
	}
	if c.FirstKey == 0 {
		c.FirstKey = position
	}
	c.LastKey = position
	if multiple {
		c.LastKey = -1
	}
}
