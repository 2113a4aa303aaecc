package scripting

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/hosttest"
)

func TestLookup(t *testing.T) {
	cache := &NewRuntime(Options{}).Scripts
	script, err := cache.Load([]byte("return 1"))
	require.NoError(t, err)
	sha := []byte("e0e1f9fabfc9d4800c877a703b823ac0578ff8db")
	upper := bytes.ToUpper(sha)
	assert.Same(t, script, cache.Lookup(sha))
	assert.Same(t, script, cache.Lookup(upper))
	assert.Nil(t, cache.Lookup(sha[1:]))
	assert.Zero(t, testing.AllocsPerRun(10, func() { cache.Lookup(upper) }))
	assert.Equal(t, CacheStats{Scripts: 1, Bytes: 8}, cache.Stats())

	cache.Flush()
	assert.Nil(t, cache.Lookup(sha))
	assert.Zero(t, cache.Stats())
}

func TestEvalScriptsAreEvictedInOrderOfUse(t *testing.T) {
	r := NewRuntime(Options{})
	run := func(i int) { eval(t, r, new(hosttest.Host), fmt.Sprint("return ", i)) }
	cached := func(i int) bool {
		d := digestOf(fmt.Append(nil, "return ", i))
		return r.Scripts.Lookup(d[:]) != nil
	}
	run(-1)
	_, err := r.Scripts.Load([]byte("return -1"))
	require.NoError(t, err)
	for i := range maxEvalScripts {
		run(i)
	}
	run(0)
	run(1000)
	run(1001)
	assert.Equal(t, []bool{true, true, false, false, true}, []bool{cached(-1), cached(0), cached(1), cached(2), cached(3)})
	assert.Equal(t, maxEvalScripts+1, r.Scripts.Stats().Scripts)
	assert.EqualValues(t, 2, r.Scripts.Stats().Evicted)
}

func TestScriptShebang(t *testing.T) {
	cache := &NewRuntime(Options{}).Scripts
	script, err := cache.Eval([]byte("#!lua flags=no-writes,rollback flags=\r\nreturn 1"))
	require.NoError(t, err)
	assert.True(t, script.Shebang)
	assert.Equal(t, []string{"no-writes", "rollback"}, script.Flags.Names())

	for body, want := range map[string]string{
		"#!lua":            "ERR Invalid script shebang",
		"#!lua 'open\n":    "ERR Invalid engine in script shebang",
		"#!js\n":           "ERR Unexpected engine in script shebang: #!js",
		"#!lua flags=a\n":  "ERR Unexpected flag in script shebang: a",
		"#!lua\nreturn +1": "ERR Error compiling script (new function): user_script:2: unexpected symbol near '+'",
	} {
		_, err := cache.Eval([]byte(body))
		assert.EqualError(t, err, want)
	}
}

func FuzzShebang(f *testing.F) {
	f.Add("lua flags=no-writes\nreturn 1")
	f.Add("LUA name=\"lib\"\r\n")
	f.Fuzz(func(t *testing.T, rest string) {
		source := "#!" + rest
		if _, code, err := parseScriptShebang(source); err == nil {
			assert.Equal(t, strings.Count(source, "\n"), strings.Count(code, "\n"))
		}
		if name, _, err := parseLibraryShebang(source); err == nil {
			assert.Regexp(t, `^\w+$`, name)
		}
	})
}
