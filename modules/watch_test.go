package modules

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fixture) awaitLog(text string) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { return strings.Contains(f.logged(), text) }, 10*time.Second, 5*time.Millisecond)
}

func TestWatchSavesAndDeletions(t *testing.T) {
	t.Parallel()
	f := newFixture(t).watching()
	f.write("m.lua", returning("c", 1))
	f.await(":1")
	f.write("m.lua.tmp", returning("c", 2))
	require.NoError(t, os.Rename(f.path("m.lua.tmp"), f.path("m.lua")))
	f.await(":2")

	f.write("m.lua", "local n = require('a.b.n')\n"+returning("c", "n"))
	f.awaitLog("m.lua:1: cannot require")
	assert.Equal(t, ":2", f.call("c"))
	f.write("a/b/n.lua", "return 3")
	f.await(":3")
	f.write("a/b/n.lua", "return 4")
	f.await(":4")

	require.NoError(t, os.RemoveAll(f.dir))
	f.await("unknown")
	f.write("m.lua", returning("c", 5))
	f.await(":5")
}

func TestWatchConfigMap(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	mount := func(version string) {
		f.write(".."+version+"/m.lua", "local n = require('lib.n')\n"+returning("c", "n * 10 + "+version))
		f.write(".."+version+"/lib/n.lua", "return "+version)
		f.link("..data", ".."+version)
	}
	mount("1")
	f.link("m.lua", "..data/m.lua")
	f.link("lib", "..data/lib")
	f.watching()
	mount("2")
	require.NoError(t, os.RemoveAll(f.path("..1")))
	f.await(":22")
	mount("3")
	f.await(":33")
}

func TestWatchLinks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "../v1/mods/m.lua", returning("c", 1), "../v2/mods/other.txt", "", "../elsewhere/m.lua", returning("c", 2))
	f.link("../v2/mods/m.lua", f.path("../elsewhere/m.lua"))
	f.link("../current", "v1")
	options := f.options()
	options.Dir = f.path("../current/mods")
	manager, err := Open(options)
	require.NoError(t, err)
	defer manager.Close()

	f.link("../current", "v2")
	f.await(":2")
	f.write("../elsewhere/m.lua", returning("c", 3))
	f.await(":3")
}

func TestScanFindsChangesThatGiveNoEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "../app/mods/m.lua", returning("c", 1), "../next/mods/m.lua", returning("c", 2))
	options := f.options()
	options.Dir = f.path("../app/mods")
	manager, err := Open(options)
	require.NoError(t, err)
	defer manager.Close()
	assert.False(t, manager.outdated())

	require.NoError(t, os.Rename(f.path("../app"), f.path("../old")))
	require.NoError(t, os.Rename(f.path("../next"), f.path("../app")))
	f.await(":2")

	// A write through a hard link is like one to a file that is mounted by itself.
	require.NoError(t, os.Link(f.path("../app/mods/m.lua"), f.path("../outside")))
	f.write("../outside", returning("c", 3))
	f.await(":3")
}

func TestModulesLoadAndReloadWithoutInotify(t *testing.T) {
	newNotifier = func() (*fsnotify.Watcher, error) { return nil, syscall.EMFILE }
	defer func() { newNotifier = fsnotify.NewWatcher }()
	f := newFixture(t).watching()
	assert.Contains(t, f.logged(), "cannot watch")
	f.write("m.lua", returning("c", 1))
	f.await(":1")
}

func TestSavesUnderLoad(t *testing.T) {
	t.Parallel()
	const saves = 30
	f := newFixture(t, "m.lua", returning("first", 0)+returning("c", 0)).watching()
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			for last := 0; last < saves; time.Sleep(time.Millisecond) {
				reply := f.call("c")
				version, err := strconv.Atoi(strings.TrimPrefix(reply, ":"))
				if !assert.NoError(t, err) || !assert.GreaterOrEqual(t, version, last) {
					return
				}
				last = version
			}
		})
	}
	for version := 1; version <= saves; version++ {
		// Some saves stall for long enough to be seen: with no file, an empty one, or half of one.
		switch version % 10 {
		case 3:
			require.NoError(t, os.Remove(f.path("m.lua")))
		case 6:
			f.write("m.lua", "")
		case 9:
			f.write("m.lua", returning("first", 0))
		}
		if version%10%3 == 0 {
			time.Sleep(quietTime * 3 / 2)
		}
		f.write("m.lua", returning("first", 0)+returning("c", version))
	}
	callers.Wait()
}
