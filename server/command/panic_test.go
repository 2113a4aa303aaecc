package command

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/list"
	"moonbase/server/clock"
	"moonbase/server/config"
)

func TestMemoryAndLogAgreeAfterAPanic(t *testing.T) {
	botch := &Command{Name: "botch", Arity: 3, Flags: Write, Keys: keys(keyRange(1, 2, RW)), Group: "list", Run: func(c *Call) error {
		c.db.Delete(c.args[1], "del")
		return c.db.EditList(c.args[2], "rpush", func(l *list.List) error {
			l.Push(list.Tail, []byte("half"))
			panic("botched")
		})
	}}
	for name, requests := range map[string][]string{
		"alone":           {"BOTCH a list"},
		"in MULTI":        {"MULTI", "SET b 2", "BOTCH a list", "EXEC"},
		"in a script":     {"EVAL redis.call('SET','b',2)redis.call('BOTCH','a','list') 0"},
		"with every lock": {"MULTI", "SET b 2", "ECHO x", "EVAL redis.call('BOTCH','a','list') 0", "EXEC"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			session := func(requests ...string) string {
				cfg := config.New()
				require.NoError(t, cfg.SetArgs([]string{"--dir", dir, "--save", ""}))
				e, err := Open(Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
				require.NoError(t, err)
				e.table.Store(newTable(append(withStats([]*Command{botch}), e.modules.builtins...)))
				s, last := e.NewSession(nil), 0
				for _, request := range append(requests, "EVAL return{redis.call('MGET','a','b'),redis.call('LRANGE','list',-2,-1)} 0") {
					var args [][]byte
					for word := range strings.FieldsSeq(request) {
						args = append(args, []byte(word))
					}
					if last = len(s.Out.Buf); s.Closing() {
						s, last = e.NewSession(nil), 0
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
