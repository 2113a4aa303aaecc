package modules

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting"
)

const library = "#!lua name=lib\nredis.register_function('f', function() return 1 end)\n"

func TestLoadErrors(t *testing.T) {
	declaring := func(fields string) string {
		return "\nredis.register_command{name = 'c', callback = type, " + fields + "}"
	}
	withArgs := func(args string) string { return declaring("args = {" + args + "}") }
	for code, want := range map[string]string{
		" \r\n":               "m.lua:1: the file is empty",
		"\xFF\xFEr\x00":       "m.lua:1: the file is UTF-16; save it as UTF-8",
		"-- to do":            "m.lua:1: the file never calls redis.register_command, redis.register_trigger or redis.register_timer",
		"\r\n\r\nx x":         "m.lua:3: '=' expected near 'x'",
		"\nerror({})":         "m.lua:2: unknown error",
		"\nerror('a\\nb', 0)": "m.lua:2: a b",
		"\nlocal n = 0 while true do n = n + 1 end": "m.lua:2: the top level of the file ran for too long",
		"local n\n\nwhile true do end":              "m.lua:3: the top level of the file ran for too long",
		"\nredis.call('GET', 1)":                    "m.lua:2: redis.call can only be used in a callback, not while the module loads",
		"\nrequire('lib.none')":                     `m.lua:2: cannot require "lib.none": lib/none.lua: no such file or directory`,
		"require('../outside')":                     `m.lua:1: cannot require "../outside": the name must be like 'lib.name', for lib/name.lua in the modules folder`,
		"require('lib.link')":                       `m.lua:1: cannot require "lib.link": lib/link.lua: it is a link to a file outside the modules folder`,
		"require('lib.pipe')":                       `m.lua:1: cannot require "lib.pipe": lib/pipe.lua: it is not a regular file`,
		"require('lib.syntax')":                     "lib/syntax.lua:2: unexpected symbol near '+'",
		"require('lib.circle')":                     `lib/circle.lua:1: cannot require "lib.circle": it is still loading, or has failed`,
		"\n" + returning("GET", 1):                  "m.lua:2: the command name 'get' is taken by a built-in command",
		returning("std", 1):                         "m.lua:1: the command name 'std' is taken by std.lua",
		returning("a b", 1):                         "m.lua:1: redis.register_command: 'name' " + nameRule,
		returning("a", 1) + returning("A", 1):       "m.lua:2: command 'a' is registered twice",
		"local co = coroutine.create(function() end)" + returning("a", "co"): "m.lua:1: a top-level local holds a coroutine; state must live in keys",
		"redis.register_command{name = 'c'}":                                 "m.lua:1: command 'c': 'callback' is missing",
		declaring("arg = {}"):                                                `m.lua:2: command 'c': unknown field "arg"`,
		declaring("flags = {'fast'}"):                                        `m.lua:2: command 'c': unknown flag "fast"`,
		declaring("args = {name = 'a'}"):                                     "m.lua:2: command 'c': 'args' must be a list",
		withArgs("'key'"):                                                    "m.lua:2: command 'c': argument 1: must be a table of named fields",
		withArgs("{name = 'a', type = 'int'}"):                               `m.lua:2: command 'c': argument 'a': unknown type "int"; use one of: string, key, integer, double, pure-token`,
		withArgs("{name = 'a', min = 1}"):                                    "m.lua:2: command 'c': argument 'a': 'min' needs the type integer or double",
		withArgs("{name = 'a', type = 'integer', default = 0.5}"):            "m.lua:2: command 'c': argument 'a': 'default' must be an integer",
		withArgs("{name = 'a', optional = true}, {name = 'b'}"):              "m.lua:2: command 'c': required argument 'b' cannot follow the optional 'a'",
		withArgs("{name = 'a', multiple = true}, {name = 'b'}"):              "m.lua:2: command 'c': argument 'b' needs a token, since it follows the list 'a'",
		"local t = {} t.args = t redis.register_command(t)":                  "m.lua:1: the declaration nests too deeply",
		"#!lua name=a-b\n":                                                   "m.lua:1: Library names can only contain letters, numbers, or underscores(_) and must be at least one character long",
		"\n" + library:                                                       "m.lua:1: '#!lua' must be at the very start of the file",
		library + "redis.register_function('g')":                             "m.lua:3: calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
	} {
		f := newFixture(t, "m.lua", code, "../outside.lua", "return 1", "lib/syntax.lua", "\nreturn +", "lib/circle.lua", "require('lib.circle')")
		f.link("lib/link.lua", "../../outside.lua")
		require.NoError(t, syscall.Mkfifo(f.path("lib/pipe.lua"), 0o644))
		_, err := Open(f.options())
		assert.Equal(t, want, f.relative(err), code)
		assert.Nil(t, f.commands)
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	windows := func(code string) string { return "\uFEFF" + strings.ReplaceAll(code, "\n", "\r\n") }
	f := newFixture(t,
		"a.LUA", windows("#!/usr/bin/env lua\nlocal n = require('helper') + require('lib.std')\n"+returning("A.b", "n + #[[x\ny]]")),
		"helper.lua", windows("\nreturn 1\n"), "functions.lua", windows(library), "lib/std.lua", "return 10",
		".hidden.lua", "!", "a.lua~", "!", "#a.lua#", "!", "a_test.lua", "!", "notes.txt", "!", "folder.lua/x.lua", "!",
	).unwatched()
	assert.Equal(t, ":14", f.call("a.b"))
	assert.Equal(t, ":100", f.call("std"), "a standard module keeps its own lib")
	assert.Equal(t, []Info{
		{Name: "a", Version: 1, Origin: Folder, Path: f.path("a.LUA"), Commands: []string{"a.b"}},
		{Name: "functions", Version: 1, Origin: Folder, Path: f.path("functions.lua"), Commands: []string{"f"}},
		{Name: "helper", Version: 1, Origin: Folder, Path: f.path("helper.lua")},
		{Name: "std", Version: 1, Origin: Standard, Path: "std.lua", Commands: []string{"std"}},
	}, f.listWithoutDigests())
}

func TestReload(t *testing.T) {
	f := newFixture(t, "a.lua", returning("a", 1), "b.lua", returning("b", 1)).unwatched()
	std, oldB := f.command("std"), f.command("b")

	f.write("a.lua", "\n!")
	f.write("b.lua", returning("b", 2))
	f.write("c.lua", returning("a", 3))
	assert.Equal(t, "a.lua:2: unexpected symbol near '!'\nc.lua:1: the command name 'a' is taken by a.lua", f.relative(f.Reload()))
	assert.Equal(t, ":1 :2", f.call("a")+" "+f.call("b"))
	assert.Same(t, std, f.command("std"))
	assert.NotSame(t, oldB, f.command("b"))
	assert.Equal(t, Info{Name: "a", Version: 1, Origin: Folder, Path: f.path("a.lua"), Commands: []string{"a"}, Error: f.path("a.lua:2: unexpected symbol near '!'")}, f.listWithoutDigests()[0])
	assert.Error(t, f.Reload())
	assert.Equal(t, 1, strings.Count(f.logged(), "a.lua:2:"), "a failure is logged once")

	// Names can change hands in one step.
	f.write("a.lua", returning("b", 4))
	f.write("b.lua", returning("d", 5))
	f.write("std.lua", returning("std", 6))
	require.NoError(t, f.Reload())
	assert.Equal(t, ":3 :4 :5 :6", f.call("a")+" "+f.call("b")+" "+f.call("d")+" "+f.call("std"))

	require.NoError(t, errors.Join(os.Remove(f.path("std.lua")), os.Remove(f.path("b.lua")), f.Reload()))
	assert.Equal(t, ":100 unknown", f.call("std")+" "+f.call("d"))
}

func TestLibraryFiles(t *testing.T) {
	f := newFixture(t, "l.lua", library).unwatched()
	functions := &f.runtime.Functions
	loaded, err := f.runtime.CompileLibrary("#!lua name=other\nredis.register_function('g', function() end)", 0)
	require.NoError(t, err)
	require.NoError(t, functions.Add(0, loaded))

	f.write("l.lua", library+"redis.register_function('G', function() end)")
	assert.Equal(t, "l.lua:3: the function name 'g' is taken by a library from FUNCTION LOAD", f.relative(f.Reload()))
	require.NoError(t, functions.Add(scripting.Flush))
	assert.NotNil(t, functions.Function([]byte("f")))
	require.NoError(t, f.Reload())
	assert.Equal(t, "G", functions.Function([]byte("g")).Name)

	require.NoError(t, errors.Join(os.Remove(f.path("l.lua")), f.Reload()))
	assert.Empty(t, functions.List())
}

func TestCheck(t *testing.T) {
	f := newFixture(t, "good.lua", "require('lib.std')"+returning("a", 1), "bad.lua", "!", "clash.lua", returning("std", 1), "a_test.lua", "!", "notes.txt", "")
	check := func(names ...string) string {
		for i, name := range names {
			names[i] = f.path(name)
		}
		return f.relative(errors.Join(Check(f.options(), names)...))
	}
	assert.Equal(t, "<nil>", check("good.lua", "a_test.lua"))
	assert.Equal(t, "bad.lua:1: unexpected symbol near '!'\nclash.lua:1: the command name 'std' is taken by std.lua", check("."))
	assert.Equal(t, "none.lua: no such file or directory\nnotes.txt: a module's name must end in .lua", check("none.lua", "notes.txt"))
}

func TestMissingFolder(t *testing.T) {
	options := newFixture(t).options()
	options.Dir += "/none"
	_, err := Open(options)
	assert.EqualError(t, err, options.Dir+": cannot read the modules folder: no such file or directory")
}

func TestModulesThatShareAChangedFileMoveTogether(t *testing.T) {
	using := func(name, lib string) string { return "local n = require('lib." + lib + "')\n" + returning(name, "n") }
	f := newFixture(t, "lib/x.lua", "return 1", "lib/y.lua", "return 1", "alone.lua", returning("alone", 1), "c.lua", using("c", "y"),
		"a.lua", "assert(require('lib.x') ~= 2)"+using("a", "x"), "b.lua", "require('lib.y')"+using("b", "x")).unwatched()
	all := func() string { return f.call("a") + f.call("b") + f.call("c") + f.call("alone") + f.call("new") }

	f.write("lib/x.lua", "return 2")
	f.write("lib/y.lua", "return 2")
	f.write("alone.lua", returning("alone", 2))
	f.write("new.lua", using("new", "x"))
	assert.Equal(t, `a.lua:1: assertion failed!
b.lua:1: it shares the changed lib/x.lua with a.lua, which cannot reload
c.lua:1: it shares the changed lib/y.lua with b.lua, which cannot reload
new.lua:1: it shares the changed lib/x.lua with b.lua, which cannot reload`, f.relative(f.Reload()))
	assert.Equal(t, ":1:1:1:2unknown", all())

	f.write("lib/x.lua", "return 3")
	require.NoError(t, f.Reload())
	assert.Equal(t, ":3:3:2:2:3", all())

	f.write("a.lua", "!")
	f.write("b.lua", "local n = 1 + require('lib.x')"+returning("b", "n"))
	require.Error(t, f.Reload())
	assert.Equal(t, ":3:4:2:2:3", all(), "a file that has not changed ties nobody")
}

func TestOnlyACommandReplacesAStandardModule(t *testing.T) {
	f := newFixture(t, "std.lua", returning("mine", 1)).unwatched()
	assert.Equal(t, ":100:1", f.call("std")+f.call("mine"))
	assert.Len(t, f.List(), 2)

	f.write("std.lua", returning("std", 2))
	require.NoError(t, f.Reload())
	assert.Equal(t, ":2", f.call("std"))
	assert.Len(t, f.List(), 1)

	f.write("std.lua", returning("mine", 3))
	require.NoError(t, f.Reload())
	assert.Equal(t, ":100:3", f.call("std")+f.call("mine"))
}

func TestCheckFindsWhatOnlyACallWould(t *testing.T) {
	f := newFixture(t, "lib/l.lua", "return function()\n  return io end", "n.lua", "return require('lib.l')", "m.lua", `local l = require('lib.l')
redis.register_command{name = 'c', args = {{name = 'a'}}, callback = function(a, b, ...)
  total = tonumber(a) + cuont
  return redis.cal('GET', arg, redis.absent, server.call)
end}
redis.register_timer{name = 't', every = 1, callback = function(due, key) end}`)
	assert.Equal(t, `m.lua:2: command 'c': 'callback' has more parameters (2) than arguments (1)
m.lua:6: timer 't': 'callback' has more parameters (2) than arguments (1)
lib/l.lua:2: the global 'io' does not exist
m.lua:3: the global 'total' does not exist
m.lua:3: the global 'cuont' does not exist
m.lua:4: the function 'redis.cal' does not exist`, f.relative(errors.Join(Check(f.options(), []string{f.dir})...)))
	assert.NotNil(t, f.unwatched().command("c"), "a server loads it all the same")
}
