//go:build interop

package admin_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestInteropPeersPassOverDeployedModules(t *testing.T) {
	for variable, name := range map[string]string{"REDIS_SERVER": "redis-server", "VALKEY_SERVER": "valkey-server"} {
		t.Run(name, func(t *testing.T) {
			program, s := servertest.Program(t, variable, name), servertest.Start(t)
			c := s.Dial()
			deploy(t, c, "a.lua", answering("hi", 1))
			c.Do("BGREWRITEAOF")
			c.AwaitInfo("aof_rewrite_in_progress", "0")

			// A Moonbase behind the peer gets what is deployed while it follows.
			peer, last := servertest.StartProcess(t, program, t.TempDir(), "--repl-diskless-sync-delay", "0"), servertest.Start(t).Dial()
			peer.Dial().Follow(s.Addr)
			peer.Dial().AwaitStream(c)
			last.Follow(peer.Addr)
			last.AwaitStream(c)
			deploy(t, c, "a.lua", answering("hi", 2))
			c.Do("SET", "k", "v")
			last.AwaitStream(c)
			assert.Equal(t, ":1\r\n:2\r\n", peer.Dial().Do("EXISTS", "k")+last.Do("HI"))

			require.Equal(t, okReply, c.Do("SAVE"))
			s.Stop()
			for _, appendOnly := range []string{"yes", "no"} {
				dir := filepath.Join(t.TempDir(), "copy")
				require.NoError(t, os.CopyFS(dir, os.DirFS(s.Dir)))
				loaded := servertest.StartProcess(t, program, dir, "--appendonly", appendOnly).Dial()
				servertest.Await(t, "the load", func() bool { return loaded.Do("EXISTS", "k") == ":1\r\n" })
			}
		})
	}
}
