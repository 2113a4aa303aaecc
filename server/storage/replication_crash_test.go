package storage_test

import (
	"embed"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/persistence/vfs/vfstest"
	"moonbase/scripts"
	"moonbase/server/servertest"
)

func TestACrashLeavesAReplicaWithTheOldDataOrTheNew(t *testing.T) {
	modules := scripts.FS
	scripts.FS = embed.FS{}
	t.Cleanup(func() { scripts.FS = modules })
	primary := servertest.Start(t)
	p := primary.Dial()
	p.Say("SET new 1")
	fsys, random := vfstest.New(memoryDir), rand.New(rand.NewPCG(1, 2))
	replica := startIn(t, fsys)
	r := replica.Dial()
	r.Say("SET old 1")

	type crash struct {
		fsys      *vfstest.FS
		before    string
		confirmed bool
	}
	var crashes []crash
	var confirmed atomic.Bool
	fsys.SetHook(func(op, path string, cut func(*rand.Rand) *vfstest.FS) error {
		crashes = append(crashes, crash{cut(random), op + " " + path, confirmed.Load()})
		return nil
	})
	r.Follow(primary.Addr)
	r.AwaitStream(p)
	p.Say("SET later 1")
	require.Equal(t, ":1", p.Say("WAIT 1 0"))
	confirmed.Store(true)
	r.Close()
	replica.Stop()

	seen := map[string]bool{}
	for _, crash := range crashes {
		s := startIn(t, crash.fsys, "--save", "")
		c := s.Dial()
		keys := c.Say("EXISTS old") + c.Say("EXISTS new") + c.Say("EXISTS later")
		seen[keys] = true
		require.True(t, !crash.confirmed || keys == ":0:1:1", "a confirmed write is lost before %s", crash.before)
		c.Close()
		s.Stop()
	}
	require.Equal(t, map[string]bool{":1:0:0": true, ":0:1:0": true, ":0:1:1": true}, seen)
}

func TestAReplicaWithAFullDiskPausesAndResumes(t *testing.T) {
	primary, fsys := servertest.Start(t), vfstest.New(memoryDir)
	p, r := primary.Dial(), startIn(t, fsys).Dial()
	awaitNoSpace := func() {
		servertest.Await(t, "the link to fail", func() bool { return strings.Contains(r.Info("master_link_error"), "no space") })
	}
	r.Say("SET k old")
	mend := failing(fsys, syscall.ENOSPC, "write")
	r.Follow(primary.Addr)
	awaitNoSpace()
	require.Equal(t, "$3\r\nold", r.Say("GET k"))
	mend()
	r.AwaitStream(p)

	fullSyncs := p.Info("sync_full")
	mend = failing(fsys, syscall.ENOSPC, "write")
	p.Say("SET k unstored")
	awaitNoSpace()
	require.Equal(t, "*1\r\n:0", strings.TrimSpace(p.Do("EVAL", "return {redis.call('WAIT', 1, 0)}", "0")))
	p.Say("SET k new")
	mend()
	r.AwaitStream(p)
	require.Equal(t, "$3\r\nnew", r.Say("GET k"))
	require.Equal(t, fullSyncs, p.Info("sync_full"))
}
