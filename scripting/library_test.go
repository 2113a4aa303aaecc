package scripting

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/scripting/hosttest"
)

func compileLibrary(t *testing.T, r *Runtime, name, code string) *Library {
	t.Helper()
	library, err := r.CompileLibrary("#!lua name="+name+"\n"+code, 0)
	require.NoError(t, err)
	return library
}

func fcall(t *testing.T, function *Function, args ...string) string {
	t.Helper()
	var reply resp.Writer
	_, err := function.Run(new(hosttest.Host), hosttest.Words("key"), hosttest.Words(args...), &reply)
	require.NoError(t, err)
	return strings.Join(strings.Fields(string(reply.Buf)), " ")
}

func TestLibrary(t *testing.T) {
	library := compileLibrary(t, NewRuntime(Options{}), "lib", `
		local prefix, early = ('a'):upper(), redis
		local function count(keys, args) return {prefix .. keys[1], math.max(redis.call('INCR', keys[1]), args[1])} end
		redis.register_function{function_name = 'Count', callback = count, description = 'counts', flags = {'ALLOW-OOM', 'rollback'}}
		server.register_function('late', function() redis.register_function('x', count) end)
		redis.register_function('saved', function() early.register_function('x', count) end)`)
	count := library.Functions[0]
	assert.False(t, library.KeepsState)
	assert.Equal(t, "counts", *count.Description)
	assert.Equal(t, AllowOOM|Rollback, count.Flags)
	assert.Equal(t, 5, count.Line)
	assert.Equal(t, "*2 $4 Akey :5", fcall(t, count, "5"))
	assert.Equal(t, "-ERR user_function:6: attempt to call field 'register_function' (a nil value) script: late, on @user_function:6.", fcall(t, library.Functions[1]))
	assert.Contains(t, fcall(t, library.Functions[2]), "can only be called on FUNCTION LOAD command")
}

func TestLibraryThatKeepsState(t *testing.T) {
	r := NewRuntime(Options{})
	for _, code := range []string{
		"local n = '' redis.register_function('f', function(_, args) n = n .. args[1] return n end)",
		"local t = {} redis.register_function('f', function(_, args) t[#t + 1] = args return t[1][1] .. (t[2] and t[2][1] or '') end)",
	} {
		library := compileLibrary(t, r, "lib", code)
		assert.True(t, library.KeepsState)
		assert.Equal(t, "$1 a", fcall(t, library.Functions[0], "a"))
		runtime.GC()
		runtime.GC() // This empties the pools.
		assert.Equal(t, "$2 ab", fcall(t, library.Functions[0], "b"))
	}
}

func TestLibraryErrors(t *testing.T) {
	r := NewRuntime(Options{})
	const head, registering = "#!lua name=lib\n", "ERR Error registering functions: ERR "
	for code, want := range map[string]string{
		"return 1":                    "ERR Missing library metadata",
		"#!lua\n":                     "ERR Library name was not given",
		"#!js name=a\n":               "ERR Engine 'js' not found",
		"#!lua name=a name=b\n":       "ERR Invalid metadata value, name argument was given multiple times",
		head:                          "ERR No functions registered",
		head + "x x":                  "ERR Error compiling function: user_function:2: '=' expected near 'x'",
		head + "while true do end":    registering + "FUNCTION LOAD timeout",
		head + "return math.random()": registering + "user_function:2: Script attempted to access nonexistent global variable 'math'",
		head + "redis.call('PING')":   registering + "user_function:2: Script attempted to access nonexistent global variable 'call'",
		head + "redis.register_function('a b', function() end)":                   registering + "Library " + nameRule,
		head + "redis.register_function{function_name = 'f'}":                     registering + "redis.register_function must get a callback argument",
		head + "for i = 1, 2 do redis.register_function('f', function() end) end": registering + "Function already exists in the library",
	} {
		timeout := time.Duration(0)
		if strings.Contains(code, "while") {
			timeout = time.Millisecond
		}
		_, err := r.CompileLibrary(code, timeout)
		assert.EqualError(t, err, want)
	}
}

func TestRegistry(t *testing.T) {
	r := NewRuntime(Options{})
	registry := &r.Functions
	library := func(name, function string) *Library {
		return compileLibrary(t, r, name, "redis.register_function('"+function+"', function() end)")
	}
	a, newA, b := library("a", "f"), library("a", "g"), library("b", "F")
	file, err := r.CompileLibraryFile("mods/c.lua", library("c", "h").Code, 0)
	require.NoError(t, err)

	require.NoError(t, registry.Add(Append, a))
	require.NoError(t, registry.SetFiles([]*Library{file}))
	assert.Same(t, a.Functions[0], registry.Function([]byte("F")))
	assert.EqualError(t, registry.Add(Append, newA), "ERR Library 'a' already exists")
	assert.EqualError(t, registry.Add(Append, library("d", "i"), b), "ERR Function F already exists")
	assert.ErrorContains(t, registry.Add(Replace, library("c", "j")), "belongs to a file")
	assert.ErrorContains(t, registry.Delete("c"), "belongs to a file")
	assert.Equal(t, []*Library{a, file}, registry.List(), "a failed change changes nothing")

	require.NoError(t, registry.Add(Replace, b, newA))
	require.NoError(t, registry.Delete("b"))
	assert.Nil(t, registry.Function([]byte("f")))
	assert.EqualError(t, registry.Delete("b"), "ERR Library not found")
	require.NoError(t, registry.Add(Flush))
	assert.Equal(t, []*Library{file}, registry.List())
}
