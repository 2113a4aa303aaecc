package modules

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadSettings(t *testing.T) {
	for code, want := range map[string]string{
		"{name = 'limit'}":                                  "setting 'limit': 'name' must hold a dot",
		"{name = 'a.b', type = 'key'}":                      `setting 'a.b': unknown type "key"; use one of: string, integer, double, boolean`,
		"{name = 'a.b', token = 'X'}":                       `setting 'a.b': unknown field "token"`,
		"{name = 'a.b', type = 'boolean', default = 1}":     "setting 'a.b': 'default' must be true or false",
		"{name = 'a.b'}()":                                  "the setting 'a.b' can only be read in a callback",
		"{name = 'a.b'} redis.register_setting{name='A.b'}": "setting 'a.b' is registered twice",
		"{name = 'a.given', type = 'integer', max = 4}":     "the value given for the setting 'a.given' must be at most 4",
	} {
		f := newFixture(t, "m.lua", "\nredis.register_setting"+code)
		f.given["a.given"] = "5"
		_, err := Open(f.options())
		assert.Contains(t, f.relative(err), "m.lua:2: "+want)
	}
}

func TestModulesShareASettingThroughARequiredFile(t *testing.T) {
	declare := func(most string) string {
		return "return redis.register_setting{name = 'a.n', type = 'integer', default = 1, max = " + most + "}"
	}
	using := func(name string) string { return "local n = require('lib.n')\n" + returning(name, "n()") }
	f := newFixture(t, "lib/n.lua", declare("9"), "a.lua", using("a"), "b.lua", using("b")).unwatched()
	digest := f.Digest()
	require.NoError(t, f.SetSettings([]SettingChange{{"a.n", "7"}}))
	assert.Equal(t, ":7:7", f.call("a")+f.call("b"))
	assert.NotEqual(t, digest, f.Digest())

	f.write("lib/n.lua", declare("5"))
	assert.ErrorContains(t, f.Reload(), "must be at most 5")
	require.NoError(t, f.SetSettings([]SettingChange{{"a.n", "2"}}))
	assert.EqualError(t, f.SetSettings([]SettingChange{{"a.n", "7"}}), "argument must be at most 5")
	assert.Equal(t, ":2:2", f.call("a")+f.call("b"))

	f.write("c.lua", declare("5"))
	assert.ErrorContains(t, f.Reload(), "c.lua:1: the setting name 'a.n' is taken by ")
}
