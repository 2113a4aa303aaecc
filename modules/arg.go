package modules

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"moonbase/datatypes/number"
	"moonbase/scripting"
)

// Arg is one declared argument.
type Arg struct {
	Name    string
	Summary string
	Type    ArgType
	// Token is the upper-case keyword of an option, or empty for a positional argument.
	Token    string
	Optional bool
	Multiple bool
	// Choices are the only values allowed, if there are any.
	Choices []string

	min, max float64
	allowed  []scripting.Argument // Choices, as the callback receives them.
	absent   []scripting.Argument // What the callback receives when the argument is left out.
}

// ArgType is the type of an argument.
type ArgType uint8

// The types of arguments.
const (
	String ArgType = iota
	Key
	Integer
	Double
	PureToken
	Boolean // For settings only.
)

var argTypeNames = []string{"string", "key", "integer", "double", "pure-token", "boolean"}

// String is the type's name in a declaration and in COMMAND DOCS.
func (t ArgType) String() string { return argTypeNames[t] }

func (t ArgType) isNumber() bool { return t == Integer || t == Double }

// maxInteger bounds integer arguments: past it, a Lua number would round them.
const maxInteger = 1 << 53

// convert checks one word of a request and fills in value, which has only its Index.
func (a *Arg) convert(value *scripting.Argument, word []byte) error {
	value.Kind, value.InList = scripting.NumberArgument, a.Multiple
	switch a.Type {
	case PureToken:
		value.Kind = scripting.TrueArgument
	case Boolean:
		switch {
		case equalFold("yes", word), equalFold("true", word):
			value.Kind = scripting.TrueArgument
		case equalFold("no", word), equalFold("false", word):
			value.Kind = scripting.FalseArgument
		default:
			return a.errorf("must be 'yes' or 'no'")
		}
	case String, Key:
		value.Kind, value.Text = scripting.TextArgument, word
	case Integer:
		n, ok := number.ParseInt(word)
		if !ok || n < -maxInteger || n > maxInteger {
			return a.errorf("is not an integer or out of range")
		}
		value.Number = float64(n)
	case Double:
		f, ok := number.ParseFloat(word)
		if !ok || math.IsInf(f, 0) {
			return a.errorf("is not a valid float")
		}
		value.Number = f
	}

	switch {
	case value.Number < a.min:
		return a.errorf("must be at least %s", formatNumber(a.min))
	case value.Number > a.max:
		return a.errorf("must be at most %s", formatNumber(a.max))
	case a.allowed == nil:
		return nil
	}
	// A choice matches in any letter case, and arrives as it was declared.
	i := slices.IndexFunc(a.allowed, func(choice scripting.Argument) bool {
		return choice.Number == value.Number && equalFold(choice.Text, value.Text)
	})
	if i < 0 {
		return a.errorf("must be one of: %s", strings.Join(a.Choices, ", "))
	}
	value.Text, value.Number = a.allowed[i].Text, a.allowed[i].Number
	return nil
}

// argError is why an argument was refused.
type argError struct {
	arg     *Arg
	problem string
}

func (a *Arg) errorf(format string, args ...any) error {
	return &argError{a, fmt.Sprintf(format, args...)}
}

// Error is a reply that names the argument, and its keyword if it has one.
func (e *argError) Error() string {
	name := "'" + e.arg.Name + "'"
	if e.arg.Token != "" {
		name += " (" + e.arg.Token + ")"
	}
	return "ERR argument " + name + " " + e.problem
}

func formatNumber(f float64) string { return string(number.AppendFloat(nil, f)) }

// equalFold ignores the case of ASCII letters only: arguments are bytes, not text.
func equalFold[T string | []byte](a T, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range b {
		if lower := c | 0x20; a[i] != c && (a[i]|0x20 != lower || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}
