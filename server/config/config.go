// Package config is the table of settings, and one server's values for them.
//
// A setting is declared once, as a variable of this package. That one row gives
// its command-line option, CONFIG GET and SET, and its documentation:
//
//	port := config.Port.In(cfg)
//
// To add a setting, call integer, size, boolean, choice, text, path, words, lines
// or declare. A declared name leaves the list of those that have no meaning here.
package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Row describes a setting, whatever its type.
type Row struct {
	Name string
	// Alias is an older name that Redis still accepts, or empty.
	Alias   string
	Default string
	// Fixed settings cannot change while the server runs.
	Fixed bool
	// Secret values appear in no log line, error, MONITOR or SLOWLOG entry, so the
	// row's parser must not quote them. CONFIG GET gives them, as in Redis.
	Secret bool
	// Repeats says that each line of a file adds to the earlier ones, and that an
	// empty value clears them. The value is a slice.
	Repeats bool
	// Words says that the value is several words, which need no quotes.
	Words bool
	Doc   string
	// Support is Honoured for a declared row.
	Support Support

	// valkeyName, if set, is what Valkey calls the setting.
	valkeyName string

	index  int
	parse  func(text string) (any, error)
	format func(value any) string
	// merge, if set, completes a given value that names only some of its parts.
	merge func(old, given any) any
	// lines says that the value is a []Line.
	lines bool
	// path says that the value names a file or folder, which no client may choose.
	path bool
	// group, if set, is the number of words on each line that Rewrite writes.
	group int
	// choices, if set, are all the values.
	choices []string
}

// Names lists all that the setting goes by.
func (row *Row) Names() []string {
	return slices.DeleteFunc([]string{row.Name, row.Alias, row.valkeyName}, func(name string) bool { return name == "" })
}

// Queryable reports whether CONFIG GET and SET know the setting.
func (row *Row) Queryable() bool { return !row.lines }

// Setting is a row whose values have type T.
type Setting[T any] struct{ *Row }

var (
	rows   []*Row
	byName = map[string]*Row{}
)

// Errors of Set, worded as CONFIG SET gives them.
var (
	ErrUnknown = errors.New("unknown setting")
	ErrFixed   = errors.New("can't set immutable config")
	ErrPath    = errors.New("can't set protected config")
)

var (
	errNoValue  = errors.New("needs a value")
	errOneValue = errors.New("takes one value")
)

// declare adds a row to the table.
func declare[T any](row Row, parse func(string) (T, error), format func(T) string) Setting[T] {
	row.index = len(rows)
	row.parse = func(text string) (any, error) { return parse(text) }
	row.format = func(value any) string { return format(value.(T)) }
	rows = append(rows, &row)
	byName[row.Name] = &row
	if row.Alias != "" {
		byName[row.Alias] = &row
	}
	return Setting[T]{&row}
}

// Rows lists the table in order of name.
func Rows() []*Row {
	return slices.SortedFunc(slices.Values(rows), func(a, b *Row) int { return strings.Compare(a.Name, b.Name) })
}

// Lookup returns the row with this name or alias, in any letter case, or nil.
func Lookup(name string) *Row { return byName[strings.ToLower(name)] }

// Config holds a value for every setting. Reading takes no lock.
type Config struct {
	slots []slot
	mu    sync.Mutex // Orders changes.
	file  string
	// defaults are the options that SetDefaults was given, and stdin is what "-" read.
	defaults, stdin string

	moduleSettings
}

type slot struct {
	value    atomic.Value
	explicit atomic.Bool
	watchers []func() error
	// current, if set, gives the lines for Rewrite.
	current func() [][]string
}

// New returns the defaults.
func New() *Config {
	c := &Config{slots: make([]slot, len(rows)), moduleSettings: moduleSettings{texts: map[string]string{}}}
	for _, row := range rows {
		value, err := row.parse(row.Default)
		if err != nil {
			panic(fmt.Sprintf("config: bad default for %s: %v", row.Name, err))
		}
		c.slots[row.index].value.Store(value)
	}
	return c
}

// In returns the setting's current value.
func (s Setting[T]) In(c *Config) T { return c.slots[s.index].value.Load().(T) }

// Watch calls apply after each change by Update. Its error undoes the change.
func (s Setting[T]) Watch(c *Config, apply func(T) error) {
	c.watch(func() error { return apply(s.In(c)) }, s.Row)
}

func (c *Config) watch(apply func() error, rows ...*Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range rows {
		c.slots[row.index].watchers = append(c.slots[row.index].watchers, apply)
	}
}

// RewriteWith is for a setting whose truth is kept elsewhere while the server runs.
// Rewrite calls current for its lines, each as the words after the name, unquoted.
// current must not call Update.
func (s Setting[T]) RewriteWith(c *Config, current func() [][]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slots[s.index].current = current
}

// Text returns a setting's value as CONFIG GET prints it.
func (c *Config) Text(row *Row) string { return row.format(c.slots[row.index].value.Load()) }

// Explicit reports whether a setting was given, rather than left at its default.
func (c *Config) Explicit(row *Row) bool { return c.slots[row.index].explicit.Load() }

// Set gives a setting its value before the server starts.
func (c *Config) Set(name, text string) error {
	return c.apply(name, Line{"--" + name, []string{text}})
}

// apply takes in one line of a file, or one option.
func (c *Config) apply(name string, line Line) error {
	row := Lookup(name)
	if IsModuleSetting(name) {
		return c.applyModuleSetting(name, line.Words)
	} else if row == nil {
		return ErrUnknown
	}
	value, err := c.valueAfter(row, line)
	if err != nil {
		return err
	}
	c.slots[row.index].value.Store(value)
	c.slots[row.index].explicit.Store(true)
	return nil
}

func (c *Config) valueAfter(row *Row, line Line) (any, error) {
	switch {
	case len(line.Words) == 0 && row != Save.Row && row != Bind.Row: // For these, no value is an empty list.
		return nil, errNoValue
	case len(line.Words) > 1 && !row.Words:
		return nil, errOneValue
	case row.lines:
		return withLine(c.slots[row.index].value.Load().([]Line), line)
	case len(line.Words) == 1 && row.Words && row.Support == Honoured: // As in --save '""' or --bind "'::1' 127.0.0.1".
		var err error
		if line.Words, err = split(line.Words[0]); err != nil {
			return nil, err
		}
	}
	text := strings.Join(line.Words, " ")
	value, err := row.parse(text)
	if err != nil {
		return nil, err
	}
	if row.Repeats && c.Explicit(row) && text != "" {
		earlier := reflect.ValueOf(c.slots[row.index].value.Load())
		return reflect.AppendSlice(earlier, reflect.ValueOf(value)).Interface(), nil
	}
	return c.completed(row, value), nil
}

func (c *Config) completed(row *Row, value any) any {
	if row.merge == nil {
		return value
	}
	return row.merge(c.slots[row.index].value.Load(), value)
}

// Change is a new value for one setting.
type Change struct {
	Row  *Row
	Text string
}

// Update changes a running server's settings: all of them, or none.
// With an error, it returns the index of the change at fault.
func (c *Config) Update(changes ...Change) (int, error) {
	values := make([]any, len(changes))
	for i, change := range changes {
		if change.Row.path && (change.Row.Fixed || change.Text != c.Text(change.Row)) {
			return i, ErrPath
		}
		if change.Row.Fixed {
			return i, ErrFixed
		}
		var err error
		if values[i], err = change.Row.parse(change.Text); err != nil {
			return i, err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for i, change := range changes {
		values[i] = c.completed(change.Row, values[i])
	}
	exchange := func() (int, error) {
		for i, change := range changes {
			values[i] = c.slots[change.Row.index].value.Swap(values[i])
		}
		return c.notify(changes)
	}
	if i, err := exchange(); err != nil {
		_, undoErr := exchange()
		return i, errors.Join(err, undoErr)
	}
	for _, change := range changes {
		c.slots[change.Row.index].explicit.Store(true)
	}
	return 0, nil
}

func (c *Config) notify(changes []Change) (int, error) {
	for i, change := range changes {
		for _, watcher := range c.slots[change.Row.index].watchers {
			if err := watcher(); err != nil {
				return i, err
			}
		}
	}
	return 0, nil
}
