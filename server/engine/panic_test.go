package engine_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/list"
	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/config"
)

func TestMemoryAndLogAgreeAfterAPanic(t *testing.T) {
	botch := func(c *command.Call) error {
		c.DB.Delete(c.Args[1], "del")
		return c.DB.EditList(c.Args[2], "rpush", func(l *list.List) error {
			l.Push(list.Tail, []byte("half"))
			panic("botched")
		})
	}
	for name, requests := range map[string][]string{
		"alone":           {"RPOPLPUSH a list"},
		"in MULTI":        {"MULTI", "SET b 2", "RPOPLPUSH a list", "EXEC"},
		"in a script":     {"EVAL redis.call('SET','b',2)redis.call('RPOPLPUSH','a','list') 0"},
		"with every lock": {"MULTI", "SET b 2", "ECHO x", "EVAL redis.call('RPOPLPUSH','a','list') 0", "EXEC"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			session := func(requests ...string) string {
				cfg := config.New()
				require.NoError(t, cfg.SetArgs([]string{"--dir", dir, "--save", ""}))
				e, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
				require.NoError(t, err)
				e.Engine.Table().Lookup([]byte("rpoplpush")).Run = botch
				s, last := e.Engine.NewBackgroundSession(), 0
				for _, request := range append(requests, "EVAL return{redis.call('MGET','a','b'),redis.call('LRANGE','list',-2,-1)} 0") {
					var args [][]byte
					for word := range strings.FieldsSeq(request) {
						args = append(args, []byte(word))
					}
					if last = len(s.Out.Buf); s.Closing() {
						s, last = e.Engine.NewBackgroundSession(), 0
					}
					s.Execute(args)
				}
				require.NoError(t, e.Close())
				return string(s.Out.Buf[last:])
			}
			inMemory := session(append([]string{"MSET a 1 b 1", "RPUSH list" + strings.Repeat(" item", 1000)}, requests...)...)
			assert.Contains(t, inMemory, "item")
			assert.Equal(t, inMemory, session())
		})
	}
}
