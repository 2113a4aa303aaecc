package command_test

import (
	"bytes"
	"log/slog"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
)

// BenchmarkCollections runs requests that leave their keys as they found them.
func BenchmarkCollections(b *testing.B) {
	for _, size := range []int{20, 100_000} {
		cfg := config.New()
		require.NoError(b, cfg.SetArgs([]string{"--dir", b.TempDir(), "--appendfsync", "no"}))
		core, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
		require.NoError(b, err)
		s := core.Engine.NewBackgroundSession()
		parse := func(line string) (requests [][][]byte) {
			for request := range bytes.SplitSeq([]byte(line), []byte(";")) {
				requests = append(requests, bytes.Fields(request))
			}
			return requests
		}
		run := func(requests [][][]byte) {
			for _, args := range requests {
				s.Out.Truncate(0)
				s.Execute(args)
			}
		}
		for i := range size {
			n := strconv.Itoa(i)
			run(parse("HSET h f" + n + " 10;SADD s m" + n + ";RPUSH l e" + n))
		}
		for _, line := range []string{
			"HSET h f1 10", "HGET h f1", "HMGET h f1 f2", "HINCRBY h f1 0", "HINCRBYFLOAT h f1 0", "HRANDFIELD h",
			"HSETEX h FIELDS 1 f1 10", "HEXPIRE h 100 FIELDS 1 f1", "HTTL h FIELDS 1 f1",
			"SADD s m1", "SISMEMBER s m1", "SADD s x;SREM s x", "SRANDMEMBER s",
			"LPUSH l x;RPOP l", "RPUSH l x;BLPOP l 0", "LMOVE l l LEFT RIGHT", "LRANGE l 0 9", "LINDEX l 5", "LPOS l x",
		} {
			b.Run(strconv.Itoa(size)+"/"+line, func(b *testing.B) {
				b.ReportAllocs()
				for requests := parse(line); b.Loop(); {
					run(requests)
				}
				require.Empty(b, s.Out.LastError)
			})
		}
		require.NoError(b, core.Close())
	}
}
