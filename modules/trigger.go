package modules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"moonbase/datatypes/keyspace"
	"moonbase/scripting"
)

// Trigger is one version of a module's trigger. It does not change.
type Trigger struct {
	Name   string
	Module string
	// Prefix starts every key that it watches. It is empty for all keys.
	Prefix string
	Events Events
	Before *scripting.Callback // Nil if there is none.
	After  *scripting.Callback

	spares []keyspace.SpareRule
}

// Events is a set of the changes that can run a trigger.
type Events uint8

// The events, in the order of eventNames.
const (
	EventWrite Events = 1 << iota
	EventDelete
	EventExpire
	EventEvict

	AllEvents = EventWrite | EventDelete | EventExpire | EventEvict
)

var eventNames = []string{"write", "delete", "expire", "evict"}

// String names the events as a declaration does, with commas between.
func (e Events) String() string {
	var names []string
	for i, name := range eventNames {
		if e&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// The name of a trigger or timer may also hold colons, and a hash tag.
var validTaggedName = regexp.MustCompile(`^[\w{][\w.:{}-]{0,63}$`)

const taggedNameRule = "must be 1 to 64 letters, digits, underscores, dots, hyphens, colons or braces"

// declareTrigger checks the table given to redis.register_trigger.
func declareTrigger(declaration scripting.Declaration) (*Trigger, error) {
	f := readFields(declaration.Fields)
	t := &Trigger{Name: f.name(validTaggedName, taggedNameRule)}
	t.Prefix = required[string](f, "prefix", "a string")
	required[scripting.LuaFunction](f, "after", "a function")
	field[scripting.LuaFunction](f, "before", "a function")
	t.Before, t.After = declaration.Callbacks["before"], declaration.Callbacks["after"]

	events, given := f.strings("events")
	if !given {
		t.Events = AllEvents
	} else if len(events) == 0 {
		f.failf("'events' must not be empty")
	}
	for _, name := range events {
		i := slices.Index(eventNames, strings.ToLower(name))
		if i < 0 {
			f.failf("unknown event %+.64q in 'events'; use any of: %s", name, strings.Join(eventNames, ", "))
			break
		}
		t.Events |= 1 << i
	}

	prefixes, _ := f.strings("spare")
	for _, prefix := range prefixes {
		if prefix == "" {
			f.failf("'spare' must not hold an empty prefix")
		}
		t.spares = append(t.spares, keyspace.SpareRule{KeyPrefix: prefix})
	}
	if err := f.finish(); err != nil {
		return nil, fmt.Errorf("%s: %w", subject("trigger", t.Name), err)
	}
	return t, nil
}
