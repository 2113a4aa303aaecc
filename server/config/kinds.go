package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"moonbase/datatypes/resp"
)

func text(row Row) Setting[string] {
	return declare(row, func(s string) (string, error) { return s, nil }, func(s string) string { return s })
}

// path names a file or folder, so no client may change it.
func path(row Row) Setting[string] {
	row.Fixed, row.path = true, true
	return text(row)
}

// Line is one use of a setting that may be given many times.
type Line struct {
	// Place is "file:line" or the option's name, to start an error message with.
	Place string
	// Words follow the setting's name. They are unquoted.
	Words []string
}

// lines is a setting that keeps each of its lines apart, for its user to check.
func lines(row Row) Setting[[]Line] {
	row.Fixed, row.Words, row.Repeats, row.lines = true, true, true, true
	return declare(row, func(string) ([]Line, error) { return nil, nil }, func([]Line) string { return "" })
}

func withLine(earlier []Line, line Line) (_ []Line, err error) {
	if len(line.Words) == 1 { // As in --user "name on nopass".
		line.Words, err = split(line.Words[0])
	}
	if len(line.Words) == 0 {
		return nil, err
	}
	return append(earlier, line), err
}

// split finds the words of a line by Redis's quoting rules.
func split(line string) ([]string, error) {
	parts, ok := resp.SplitArgs(nil, []byte(line))
	if !ok {
		return nil, errors.New("unbalanced quotes")
	}
	words := make([]string, len(parts))
	for i, part := range parts {
		words[i] = string(part)
	}
	return words, nil
}

func words(row Row) Setting[[]string] {
	row.Words = true
	return declare(row, func(s string) ([]string, error) {
		if strings.ContainsAny(s, `"'`) {
			return nil, errors.New("a word cannot contain a quote")
		}
		return strings.Fields(s), nil
	}, joinWords)
}

func joinWords(words []string) string { return strings.Join(words, " ") }

func errChoice(choices []string) error {
	return errors.New("argument(s) must be one of the following: " + strings.Join(choices, ", "))
}

func boolean(row Row) Setting[bool] {
	parse := func(s string) (bool, error) {
		if !strings.EqualFold(s, "yes") && !strings.EqualFold(s, "no") {
			return false, errors.New("argument must be 'yes' or 'no'")
		}
		return strings.EqualFold(s, "yes"), nil
	}
	return declare(row, parse, func(b bool) string {
		if b {
			return "yes"
		}
		return "no"
	})
}

func choice(row Row, choices ...string) Setting[string] {
	parse := func(s string) (string, error) {
		if s = strings.ToLower(s); !slices.Contains(choices, s) {
			return "", errChoice(choices)
		}
		return s, nil
	}
	row.choices = choices
	return declare(row, parse, func(s string) string { return s })
}

func integer(row Row, least, most int64) Setting[int64] {
	return bounded(row, least, most, func(s string) (int64, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			return 0, errors.New("argument couldn't be parsed into an integer")
		}
		return n, nil
	})
}

// size is a number of bytes, with an optional unit.
//
//nolint:unparam // Its rows read like those of integer.
func size(row Row, least, most int64) Setting[int64] { return bounded(row, least, most, parseSize) }

func bounded(row Row, least, most int64, parse func(string) (int64, error)) Setting[int64] {
	check := func(s string) (int64, error) {
		n, err := parse(s)
		if err == nil && (n < least || n > most) {
			err = fmt.Errorf("argument must be between %d and %d inclusive", least, most)
		}
		return n, err
	}
	return declare(row, check, func(n int64) string { return strconv.FormatInt(n, 10) })
}

var units = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}

func parseSize(s string) (int64, error) {
	suffix := strings.TrimLeft(s, "0123456789")
	unit := units[strings.ToLower(suffix)]
	n, err := strconv.ParseInt(s[:len(s)-len(suffix)], 10, 64)
	if err != nil || unit == 0 || n > math.MaxInt64/unit {
		return 0, errors.New("argument must be a memory value")
	}
	return n * unit, nil
}
