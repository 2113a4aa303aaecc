package engine_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/config"
)

// libraryNamed has one function of the same name, which returns result.
func libraryNamed(name, result string) string {
	return "#!lua name=" + name + "\nredis.register_function('" + name + "', function() return " + result + " end)"
}

func TestLibrariesSurviveDumpsAndRestarts(t *testing.T) {
	b := startScriptBench(t)
	b.do("FUNCTION", "LOAD", libraryNamed("one", "1"))
	b.do("FUNCTION", "LOAD", libraryNamed("two", "2"))
	payload, err := b.Client().FunctionDump(context.Background()).Result()
	require.NoError(t, err)
	b.do("FUNCTION", "DELETE", "one")
	assert.Equal(t, "-ERR Library two already exists", b.do("FUNCTION", "RESTORE", payload))
	assert.Equal(t, "-ERR Function not found", b.do("FCALL", "one", "0"), "a restore is all or nothing")
	b.do("FUNCTION", "LOAD", libraryNamed("three", "3"))
	assert.Equal(t, "+OK", b.do("FUNCTION", "RESTORE", payload, "REPLACE"))
	assert.Equal(t, ":3", b.do("FCALL", "three", "0"))
	assert.Equal(t, "+OK", b.do("FUNCTION", "RESTORE", payload, "FLUSH"))
	b.do("FUNCTION", "LOAD", "REPLACE", libraryNamed("two", "22"))

	b.restart()
	assert.Equal(t, ":1", b.do("FCALL", "one", "0"))
	assert.Equal(t, ":22", b.do("FCALL", "two", "0"))
	assert.Contains(t, b.control.Do("INFO", "memory"), "number_of_libraries:2\r")
}

func TestALoadedLibraryCanMoveToAFile(t *testing.T) {
	b := startScriptBench(t)
	b.do("FUNCTION", "LOAD", libraryNamed("moved", "1"))
	b.do("FUNCTION", "DELETE", "moved")
	require.NoError(t, os.WriteFile(filepath.Join(b.modules, "moved.lua"), []byte(libraryNamed("moved", "2")), 0o600))
	b.restart()
	assert.Equal(t, "+OK", b.do("FUNCTION", "FLUSH"))
	assert.Equal(t, ":2", b.do("FCALL", "moved", "0"))
	assert.Contains(t, b.do("FUNCTION", "LOAD", "REPLACE", libraryNamed("moved", "3")), "belongs to a file")
	assert.NotContains(t, b.do("FUNCTION", "DUMP"), "moved")
}

func TestAFileCannotHideAStoredLibrary(t *testing.T) {
	b := startScriptBench(t)
	b.do("FUNCTION", "LOAD", libraryNamed("both", "1"))
	b.Stop()
	file := filepath.Join(b.modules, "both.lua")
	require.NoError(t, os.WriteFile(file, []byte(libraryNamed("both", "2")), 0o600))
	cfg := config.New()
	require.NoError(t, cfg.SetArgs([]string{"--dir", b.Dir, "--modules-dir", b.modules}))
	_, err := server.OpenCore(server.Options{Config: cfg, Clock: b.Clock, Log: slog.New(slog.DiscardHandler)})
	require.ErrorContains(t, err, "both.lua clashes with a library from FUNCTION LOAD")

	require.NoError(t, os.Remove(file))
	b.restart()
	assert.Equal(t, ":1", b.do("FCALL", "both", "0"))
}
