package modules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"moonbase/scripting"
)

// A name reaches ACL rules, INFO lines and metric labels, so it keeps to
// characters that mean nothing there.
var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

const nameRule = "must be 1 to 64 letters, digits, underscores, dots or hyphens"

// fields reads one table of a declaration. It keeps the first fault, so that
// its caller can read every field and then ask once.
type fields struct {
	unread map[string]any
	err    error
}

func readFields(table any) *fields {
	named, ok := table.(map[string]any)
	f := &fields{unread: named}
	if list, isList := table.([]any); !ok && (!isList || len(list) > 0) {
		f.failf("must be a table of named fields")
	}
	return f
}

func (f *fields) failf(format string, args ...any) {
	f.err = cmp.Or(f.err, fmt.Errorf(format, args...))
}

// field takes out the field called name, which is to be the kind that T stands for.
func field[T any](f *fields, name, kind string) (value T, given bool) {
	raw, given := f.unread[name]
	delete(f.unread, name)
	value, ok := raw.(T)
	if given && !ok {
		f.failf("'%s' must be %s", name, kind)
	}
	return value, ok
}

// required is field for one that must be there.
func required[T any](f *fields, name, kind string) T {
	value, given := field[T](f, name, kind)
	if !given {
		f.failf("'%s' is missing", name)
	}
	return value
}

// name takes out the field "name". It returns nothing if that breaks the rule.
func (f *fields) name(valid *regexp.Regexp, rule string) string {
	name, _ := field[string](f, "name", "a string")
	if !valid.MatchString(name) {
		f.failf("'name' %s", rule)
		return ""
	}
	return name
}

// strings takes out a field that is to be a list of strings.
func (f *fields) strings(name string) (list []string, given bool) {
	items, given := field[[]any](f, name, "a list of strings")
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			f.failf("'%s' must be a list of strings", name)
		}
		list = append(list, text)
	}
	return list, given
}

// subject names a declaration for an error: by its name, or else by the function that made it.
func subject(kind, name string) string {
	if name == "" {
		return "redis.register_" + kind
	}
	return kind + " '" + name + "'"
}

// finish returns the first fault. A misspelt field comes first, since it often causes the others.
func (f *fields) finish() error {
	if len(f.unread) > 0 {
		return fmt.Errorf("unknown field %+q", slices.Min(slices.Collect(maps.Keys(f.unread))))
	}
	return f.err
}

// declareCommand checks the table given to redis.register_command.
func declareCommand(declaration scripting.Declaration) (*Command, error) {
	f := readFields(declaration.Fields)
	c := &Command{Flags: scripting.Rollback, callback: declaration.Callbacks["callback"]}
	c.Name = strings.ToLower(f.name(validName, nameRule))
	c.Summary, _ = field[string](f, "summary", "a string")
	required[scripting.LuaFunction](f, "callback", "a function")

	flags, _ := field[[]any](f, "flags", "a list")
	for _, item := range flags {
		text := fmt.Sprint(item)
		flag := scripting.CommandFlagNamed(strings.ToLower(text))
		if flag == 0 {
			f.failf("unknown flag %+q", text)
		}
		c.Flags |= flag
	}

	args, _ := field[[]any](f, "args", "a list")
	if err := cmp.Or(f.finish(), c.declareArgs(args)); err != nil {
		return nil, fmt.Errorf("%s: %w", subject("command", c.Name), err)
	}
	return c, nil
}

func (c *Command) declareArgs(tables []any) (err error) {
	if len(tables) > maxArgs {
		return fmt.Errorf("a command may declare at most %d arguments", maxArgs)
	}
	for i, table := range tables {
		arg, err := declareArg(i, table)
		if err != nil && arg.Name != "" {
			return fmt.Errorf("argument '%s': %w", arg.Name, err)
		} else if err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
		c.Args = append(c.Args, arg)
	}
	if c.grammar, err = newGrammar(c.Args); err != nil {
		return err
	}
	c.describe()
	return nil
}

func declareArg(index int, table any) (Arg, error) {
	f := readFields(table)
	a := Arg{Name: f.name(validName, nameRule)}
	a.Summary, _ = field[string](f, "summary", "a string")
	a.declareType(f, String, Key, Integer, Double, PureToken)

	token, hasToken := field[string](f, "token", "a string")
	if hasToken && (token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' })) {
		f.failf("'token' must be one word")
	}
	if a.Type == PureToken {
		token = cmp.Or(token, a.Name)
	}
	a.Token = strings.ToUpper(token)
	if a.Multiple, _ = field[bool](f, "multiple", "true or false"); a.Multiple && a.Type == PureToken {
		f.failf("a pure-token cannot be multiple")
	}

	a.declareLimits(f)
	a.declareDefault(f, index)
	return a, f.finish()
}

func (a *Arg) declareType(f *fields, allowed ...ArgType) {
	name, given := field[string](f, "type", "a string")
	var names []string
	for _, t := range allowed {
		if names = append(names, t.String()); !given || strings.EqualFold(name, t.String()) {
			a.Type = t
			return
		}
	}
	f.failf("unknown type %+q; use one of: %s", name, strings.Join(names, ", "))
}

func (a *Arg) declareLimits(f *fields) {
	bound := func(name string, none float64) float64 {
		limit, given := field[float64](f, name, "a number")
		if !given {
			return none
		}
		if !a.Type.isNumber() {
			f.failf("'%s' needs the type integer or double", name)
		}
		return limit
	}
	a.min, a.max = bound("min", math.Inf(-1)), bound("max", math.Inf(1))
	if !(a.min <= a.max) {
		f.failf("'min' must not be above 'max'")
	}

	choices, given := field[[]any](f, "choices", "a list")
	if given && (len(choices) == 0 || a.Type == PureToken || a.Type == Boolean) {
		f.failf("'choices' needs at least one value, and a type other than pure-token or boolean")
	}
	for _, choice := range choices {
		value, err := a.constant(choice)
		if err != nil {
			f.failf("each of 'choices' %w", err)
		}
		text := string(value.Text)
		if a.Type.isNumber() {
			text = formatNumber(value.Number)
		}
		a.allowed, a.Choices = append(a.allowed, value), append(a.Choices, text)
	}
}

// declareDefault settles whether the argument may be left out, and what arrives
// then. A default need not be within the limits, so that it can mean "not given".
func (a *Arg) declareDefault(f *fields, index int) {
	preset, hasDefault := field[any](f, "default", "a value")
	optional, stated := field[bool](f, "optional", "true or false")
	a.Optional = optional || !stated && (hasDefault || a.Token != "")
	if hasDefault && !a.Optional {
		f.failf("a required argument cannot have a default")
	}

	var values []any
	switch {
	case a.Multiple:
		a.absent = []scripting.Argument{{Kind: scripting.NoArgument, InList: true}}
		var isList bool
		if values, isList = preset.([]any); hasDefault && !isList {
			f.failf("'default' must be a list")
		}
	case hasDefault:
		values = []any{preset}
	case a.Type == PureToken:
		values = []any{false}
	}
	for _, preset := range values {
		value, err := a.constant(preset)
		if err != nil {
			f.failf("'default' %w", err)
		}
		a.absent = append(a.absent, value)
	}
	for i := range a.absent {
		a.absent[i].Index = index
	}
}

// constant converts a value from the declaration, which must suit the type.
func (a *Arg) constant(raw any) (scripting.Argument, error) {
	value := scripting.Argument{InList: a.Multiple}
	switch a.Type {
	case PureToken:
		if value.Kind = scripting.FalseArgument; raw != false {
			return value, errors.New("must be false")
		}
	case Boolean:
		if value.Kind = scripting.FalseArgument; raw == true {
			value.Kind = scripting.TrueArgument
		} else if raw != false {
			return value, errors.New("must be true or false")
		}
	case String, Key:
		text, ok := raw.(string)
		if value.Kind, value.Text = scripting.TextArgument, []byte(text); !ok {
			return value, errors.New("must be a string")
		}
	default:
		n, ok := raw.(float64)
		if value.Kind, value.Number = scripting.NumberArgument, n; !ok {
			return value, errors.New("must be a number")
		}
		if a.Type == Integer && n != math.Trunc(n) {
			return value, errors.New("must be an integer")
		}
	}
	return value, nil
}
