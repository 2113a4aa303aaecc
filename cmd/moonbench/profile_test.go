package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/resp"
	"moonbase/server/servertest"
)

// BenchmarkPipelines runs the rows against a server in this process, so that
// "make profile" can record where the time goes.
func BenchmarkPipelines(b *testing.B) {
	fullCache := row{name: "full cache", command: "SET " + key + " " + strings.Repeat("x", 500)}
	for _, r := range slices.Concat(scripts, plain, []row{
		compute,
		{name: "RATELIMIT.FIXED", command: "RATELIMIT.FIXED " + key + " 100 60000"},
		{name: "RATELIMIT.BUCKET", command: "RATELIMIT.BUCKET " + key + " 100 1 1000"},
		{name: "LOCK.ACQUIRE", command: "LOCK.ACQUIRE " + key + " me 30000"},
		{name: "trigger", command: "HSET " + key + " city Lisbon", module: indexTrigger},
		fullCache,
	}) {
		b.Run(r.name, func(b *testing.B) {
			options := []string{"--appendonly", "no", "--save", ""}
			if r.module != "" {
				options = append(options, "--modules-dir", servertest.Modules(b, r.module))
			} else if r.name == fullCache.name {
				options = append(options, "--maxmemory", "5mb", "--maxmemory-policy", "allkeys-lru")
			}
			running := servertest.Start(b, options...)
			words, err := (&server{Client: running.Client()}).request(r.command)
			require.NoError(b, err)
			conn := running.Dial()
			replies := bufio.NewReader(conn)
			run := func(pipeline []byte) {
				_, err := conn.Write(pipeline)
				for line := []byte(nil); err == nil && string(line) != "+PONG\r\n"; {
					if line, err = replies.ReadSlice('\n'); err == nil && line[0] == '-' {
						b.Fatalf("%s", line)
					}
				}
				require.NoError(b, err)
			}
			if r.setup != "" {
				for _, pipeline := range pipelinesOf(strings.Fields(r.setup)) {
					run(pipeline)
				}
			}
			pipelines := pipelinesOf(words)
			for i := 0; b.Loop(); i++ {
				run(pipelines[i%len(pipelines)])
			}
		})
	}
}

// BenchmarkPrograms adds the Lua that only computes to that profile.
func BenchmarkPrograms(b *testing.B) {
	client, programs := servertest.Start(b, "--appendonly", "no", "--save", "").Client(), programRows()
	for b.Loop() {
		for _, r := range programs {
			require.NoError(b, client.Eval(ctx, r.command, nil).Err())
		}
	}
}

// BenchmarkReloads adds the saving and loading of collections.
func BenchmarkReloads(b *testing.B) {
	running := servertest.Start(b, "--appendonly", "no", "--save", "", "--enable-debug-command", "yes")
	w := wire{running.Dial(), make([]byte, 64<<10)}
	for i, r := range restarts {
		size := shape{collections: max(20_000/r.items, 1), items: min(r.items, 20_000)}
		require.NoError(b, send(w, size.stock(family{fill: strings.Replace(r.command, "@", fmt.Sprint(i, ":@"), 1)})))
	}
	for client := running.Client(); b.Loop(); {
		require.NoError(b, client.Do(ctx, "DEBUG", "RELOAD").Err())
	}
}

// BenchmarkFamilies adds a little of every common command.
func BenchmarkFamilies(b *testing.B) {
	w := wire{servertest.Start(b, "--appendonly", "no", "--save", "").Dial(), make([]byte, 64<<10)}
	var pipelines [][]byte
	for i, f := range families {
		selection := appendRequest(nil, "SELECT", strconv.Itoa(i))
		require.NoError(b, send(w, append([][]byte{endPipeline(selection)}, small.stock(f)...)))
		for _, line := range f.lines() {
			pipeline := slices.Clone(selection)
			for range 100 {
				pipeline = small.appendRequests(pipeline, parse(line), rand.IntN(small.collections), 1+rand.IntN(small.items))
			}
			pipelines = append(pipelines, endPipeline(pipeline))
		}
	}
	for b.Loop() {
		for i := range pipelines {
			require.NoError(b, exchange([]wire{w}, pipelines[i:], false))
		}
	}
}

// pipelinesOf makes pipelines of 100 requests on random keys. Each ends in a PING.
func pipelinesOf(words []string) [][]byte {
	pipelines, args := make([][]byte, 500), make([][]byte, len(words))
	for i := range pipelines {
		for range 100 {
			for j, word := range words {
				args[j] = []byte(word)
				if prefix, random := strings.CutSuffix(word, "__rand_int__"); random {
					args[j] = fmt.Appendf([]byte(prefix), "%012d", rand.IntN(20_000))
				}
			}
			pipelines[i] = resp.AppendCommand(pipelines[i], args...)
		}
		pipelines[i] = resp.AppendCommand(pipelines[i], []byte("PING"))
	}
	return pipelines
}
