package scripts_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/hosttest"
	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/moduletest"
	"moonbase/server/servertest"
)

// TestLua is "moonbase test scripts", on the embedded modules.
func TestLua(t *testing.T) {
	files, err := moduletest.Find(".")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(file.Path, func(t *testing.T) {
			file.ModulesDir = ""
			for _, result := range file.Run(servertest.Patience) {
				assert.NoError(t, result.Err, result.Name)
			}
		})
	}
}

func BenchmarkStandard(b *testing.B) {
	for name, lines := range map[string][]string{
		"fixed":     {"ratelimit.fixed k 1000000000 100"},
		"sliding":   {"ratelimit.sliding k 1000000000 100"},
		"bucket":    {"ratelimit.bucket k 1000000000 10 1000"},
		"throttle":  {"cl.throttle k 1000000000 10 1"},
		"lock":      {"lock.acquire k me 30000", "lock.release k me"},
		"semaphore": {"semaphore.acquire k me 5 30000", "semaphore.release k me"},
		"bloom":     {"bf.add k item", "bf.exists k other"},
		"queue":     {"queue.push k payload", "queue.pop k 3600000"},
	} {
		b.Run(name, func(b *testing.B) {
			cfg := config.New()
			require.NoError(b, cfg.SetArgs([]string{"--dir", b.TempDir(), "--appendonly", "no", "--save", ""}))
			core, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
			require.NoError(b, err)
			defer core.Close()
			session := core.Engine.NewBackgroundSession()
			defer session.Close()

			var requests [][][]byte
			for _, line := range lines {
				requests = append(requests, hosttest.Words(strings.Fields(line)...))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				session.Out.Truncate(0)
				if session.Execute(requests[i%len(requests)]); session.Out.Buf[0] == '-' {
					b.Fatal(string(session.Out.Buf))
				}
			}
		})
	}
}
