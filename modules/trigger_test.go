package modules

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/scripting"
	"moonbase/scripting/hosttest"
)

func TestTriggersAndTimersReloadWithTheirModule(t *testing.T) {
	f := newFixture(t, "m.lua", `
		redis.register_trigger{name = 'b', prefix = 'user:', events = {'EXPIRE', 'write'}, spare = {'city:'},
			before = function() return 1 end, after = function() return 2 end}
		redis.register_trigger{name = 'a', prefix = '', after = function() return 3 end}
		redis.register_timer{name = 'a', every = 10, callback = function() return 4 end}`).unwatched()
	result := func(callback *scripting.Callback) string {
		var reply resp.Writer
		_, err := callback.Run(&hosttest.Host{}, 0, nil, &reply)
		require.NoError(t, err)
		return flat(reply)
	}
	a, b := f.declared.Triggers[0], f.declared.Triggers[1]
	assert.Equal(t, []any{"m", "user:", "write,expire", AllEvents}, []any{b.Module, b.Prefix, b.Events.String(), a.Events})
	assert.Nil(t, a.Before)
	assert.Equal(t, ":1:2:3:4", result(b.Before)+result(b.After)+result(a.After)+result(f.declared.Timers[0].Callback))
	assert.Equal(t, []keyspace.SpareRule{{KeyPrefix: "city:"}}, f.declared.Spares)
	assert.Equal(t, [][]string{{"b", "a"}, {"a"}}, [][]string{f.List()[0].Triggers, f.List()[0].Timers})

	f.write("n.lua", "\nredis.register_timer{name = 'A', every = 1, callback = type}")
	assert.Equal(t, "n.lua:2: the timer name 'a' is taken by m.lua", f.relative(f.Reload()))
	f.write("m.lua", returning("c", 1))
	require.NoError(t, f.Reload())
	assert.Empty(t, f.declared.Triggers)
	assert.Empty(t, f.declared.Spares)
	assert.Equal(t, "n", f.declared.Timers[0].Module)
}

func TestBadTriggersAndTimers(t *testing.T) {
	trigger := func(fields string) string { return "redis.register_trigger{name = 't', after = type, " + fields + "}" }
	timer := func(fields string) string {
		return "redis.register_timer{name = '{t}', callback = type, " + fields + "}"
	}
	for code, want := range map[string]string{
		"redis.register_trigger{prefix = 'a', after = type}": "redis.register_trigger: 'name' must be",
		"redis.register_trigger{name = 't', prefix = 'a'}":   "trigger 't': 'after' is missing",
		"redis.register_timer{name = 't', every = 1}":        "timer 't': 'callback' is missing",
		trigger(""):                                       "trigger 't': 'prefix' is missing",
		trigger("prefx = 'a'"):                            `trigger 't': unknown field "prefx"`,
		trigger("prefix = 'a', before = 1"):               "trigger 't': 'before' must be a function",
		trigger("prefix = 'a', events = {}"):              "trigger 't': 'events' must not be empty",
		trigger("prefix = 'a', events = {'set'}"):         `trigger 't': unknown event "set" in 'events'`,
		trigger("prefix = 'a', spare = 'b'"):              "trigger 't': 'spare' must be a list of strings",
		trigger("prefix = 'a', spare = {''}"):             "trigger 't': 'spare' must not hold an empty prefix",
		trigger("prefix = 'a'") + trigger("prefix = 'b'"): "trigger 't' is registered twice",
		timer(""):                                        "timer '{t}': give either 'every' or 'cron'",
		timer("every = 1, cron = '@daily'"):              "timer '{t}': give either 'every' or 'cron'",
		timer("every = 0"):                               "timer '{t}': 'every' must be a whole number",
		timer("every = 0/0"):                             "timer '{t}': 'every' must be a whole number",
		timer("every = '5s'"):                            "timer '{t}': 'every' must be a number",
		timer("every = 1, timezone = 'UTC'"):             "timer '{t}': 'timezone' needs 'cron'",
		timer("cron = '@daily', timezone = 'Mars/Base'"): "timer '{t}': unknown 'timezone'",
		timer("cron = '@daily', timezone = 'Local'"):     "timer '{t}': unknown 'timezone'",
		timer("cron = '* * *'"):                          "timer '{t}': 'cron' is not valid",
		timer("cron = 'TZ=UTC'"):                         "timer '{t}': 'cron' must not name a zone",
		timer("cron = '@every 1s'"):                      "timer '{t}': 'cron' must not be an interval",
		timer("cron = '0 0 30 2 *'"):                     "timer '{t}': 'cron' names a time that never comes",
		timer("cron = ', * * * *'"):                      "timer '{t}': 'cron' names a time that never comes",
	} {
		f := newFixture(t, "m.lua", "\n"+code)
		assert.Contains(t, f.relative(errors.Join(Check(f.options(), []string{f.dir})...)), "m.lua:2: "+want)
	}
}
