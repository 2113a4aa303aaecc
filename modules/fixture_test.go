package modules

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/scripting"
	"moonbase/scripting/hosttest"
)

// fixture is a modules folder with the least of a server around it.
type fixture struct {
	*Manager
	t       testing.TB
	dir     string
	runtime *scripting.Runtime
	given   settingStore

	mu       sync.Mutex
	commands map[string]*Command
	declared Declared
	log      bytes.Buffer
}

// returning is a module with one command, which returns the value of a Lua expression.
func returning(name string, expression any) string {
	return fmt.Sprintf("redis.register_command{name = %q, callback = function() return %v end}\n", name, expression)
}

// newFixture writes files, which are pairs of a path and its content.
func newFixture(t testing.TB, files ...string) *fixture {
	f := &fixture{t: t, given: settingStore{}, dir: filepath.Join(t.TempDir(), "mods"), runtime: scripting.NewRuntime(scripting.Options{})}
	require.NoError(t, os.Mkdir(f.dir, 0o755))
	for i := 0; i < len(files); i += 2 {
		f.write(files[i], files[i+1])
	}
	return f
}

func (f *fixture) options() Options {
	return Options{
		Runtime:  f.runtime,
		Settings: f.given,
		Dir:      f.dir,
		Embedded: fstest.MapFS{
			"std.lua":     {Data: []byte("local n = require('lib.std')\n" + returning("std", "n"))},
			"lib/std.lua": {Data: []byte("return 100")},
		},
		Logger:    slog.New(slog.NewTextHandler(f, nil)),
		IsBuiltin: func(name string) bool { return name == "get" },
		Publish: func(declared Declared) {
			commands := declared.Commands
			f.mu.Lock()
			defer f.mu.Unlock()
			f.commands, f.declared = map[string]*Command{}, declared
			for _, command := range commands {
				f.commands[command.Name] = command
			}
		},
	}
}

// watching opens the folder, and unwatched does so for a test that reloads by hand.
func (f *fixture) watching() *fixture {
	var err error
	f.Manager, err = Open(f.options())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { assert.NoError(f.t, f.Close()) })
	return f
}

func (f *fixture) unwatched() *fixture {
	require.NoError(f.t, f.watching().Close())
	return f
}

// Write receives the log.
func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) logged() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.String()
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(name, content string) {
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(content), 0o644))
}

// link points name at target in one step.
func (f *fixture) link(name, target string) {
	require.NoError(f.t, os.Symlink(target, f.path(name)+".tmp"))
	require.NoError(f.t, os.Rename(f.path(name)+".tmp", f.path(name)))
}

// relative drops the folder from the paths in an error.
func (f *fixture) relative(err error) string {
	return strings.ReplaceAll(fmt.Sprint(err), f.dir+"/", "")
}

func (f *fixture) command(name string) *Command {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.commands[name]
}

// call runs a command, and returns its reply with a space for each line break.
func (f *fixture) call(line string) string {
	words := strings.Fields(line)
	command := f.command(words[0])
	if command == nil {
		return "unknown"
	}
	host := &hosttest.Host{Clock: 5000}
	host.Other = func(args [][]byte, reply resp.Reply) error {
		_, err := f.command(string(args[0])).Run(host, args, reply)
		return err
	}
	var reply resp.Writer
	outcome, err := command.Run(host, hosttest.Words(words...), &reply)
	assert.NoError(f.t, err)
	assert.Equal(f.t, bytes.HasPrefix(reply.Buf, []byte("-")), outcome.Failed)
	return flat(reply)
}

func flat(reply resp.Writer) string { return strings.Join(strings.Fields(string(reply.Buf)), " ") }

// await waits until the command c gives this reply.
func (f *fixture) await(want string) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) { assert.Equal(t, want, f.call("c")) }, 10*time.Second, 5*time.Millisecond)
}

func (f *fixture) listWithoutDigests() []Info {
	list := f.List()
	for i := range list {
		list[i].Digest = ""
	}
	return list
}

// settingStore is a SettingStore for one goroutine.
type settingStore map[string]string

func (s settingStore) SetModuleSetting(name, text string) { s[name] = text }

func (s settingStore) ModuleSetting(name string) (string, bool) {
	text, given := s[name]
	return text, given
}
