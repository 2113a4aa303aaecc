//go:build interop

package rdb

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// peer is a real Redis or Valkey, on a socket in a folder of its own.
type peer struct {
	t      *testing.T
	dir    string
	client *redis.Client
}

func findPeer(t *testing.T, name string) string {
	variable := strings.ToUpper(name) + "_SERVER"
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name+"-server"))
	require.NoError(t, err, "install %s-server, or set %s to its path", name, variable)
	return path
}

// startPeer starts a server that loads snapshot, unless that is nil.
func startPeer(t *testing.T, program string, snapshot []byte) *peer {
	p := &peer{t: t, dir: t.TempDir()}
	if snapshot != nil {
		require.NoError(t, os.WriteFile(p.snapshotPath(), snapshot, 0o600))
	}
	socket := filepath.Join(p.dir, "socket")
	server := exec.CommandContext(t.Context(), program, "--port", "0", "--unixsocket", socket,
		"--save", "", "--dir", p.dir, "--sanitize-dump-payload", "yes")
	require.NoError(t, server.Start())
	p.client = redis.NewClient(&redis.Options{Network: "unix", Addr: socket, Protocol: 2, PoolSize: 1})
	t.Cleanup(func() {
		p.client.Close()
		_ = server.Wait() // it was killed when the test's context ended
	})
	require.Eventually(t, func() bool {
		_, err := os.Stat(socket)
		return err == nil && p.client.DBSize(t.Context()).Err() == nil
	}, 10*time.Second, 10*time.Millisecond)
	return p
}

func (p *peer) snapshotPath() string { return filepath.Join(p.dir, "dump.rdb") }

func (p *peer) do(args ...any) any {
	reply, err := p.client.Do(p.t.Context(), args...).Result()
	require.NoError(p.t, err, "%.40q", args[:min(2, len(args))])
	return reply
}

func (p *peer) list(args ...any) []any { return p.do(args...).([]any) }

// run sends commands whose arguments are separated by spaces.
func (p *peer) run(commands ...string) {
	for _, command := range commands {
		var args []any
		for word := range strings.SplitSeq(command, " ") {
			args = append(args, word)
		}
		p.do(args...)
	}
}

func (p *peer) has(command string) bool { return p.list("COMMAND", "INFO", command)[0] != nil }

func (p *peer) save() []byte {
	p.run("SAVE")
	file, err := os.ReadFile(p.snapshotPath())
	require.NoError(p.t, err)
	return file
}

// facts describes the first two databases, from ordinary commands.
func (p *peer) facts() facts {
	f := facts{}
	if p.has("FUNCTION") {
		for _, library := range p.list("FUNCTION", "LIST", "WITHCODE") {
			f.add("function", fieldsOf(library)["library_code"])
		}
	}
	for _, db := range []int{1, 0} {
		p.do("SELECT", db)
		for _, key := range p.list("KEYS", "*") {
			p.describe(f, fmt.Sprint(db, "/", key), key.(string))
		}
	}
	return f
}

func fieldsOf(reply any) map[string]any {
	fields := map[string]any{}
	for pair := range slices.Chunk(reply.([]any), 2) {
		fields[pair[0].(string)] = pair[1]
	}
	return fields
}

func (p *peer) describe(f facts, name, key string) {
	if p.has("PEXPIRETIME") {
		f.add(name+" expiry", max(p.do("PEXPIRETIME", key).(int64), 0))
	}
	var items []any
	kind := p.do("TYPE", key).(string)
	switch kind {
	case "string":
		items = append(items, p.do("GET", key))
	case "list":
		items = p.list("LRANGE", key, 0, -1)
	case "set":
		items = p.list("SMEMBERS", key)
	case "zset":
		for _, z := range p.client.ZRangeWithScores(p.t.Context(), key, 0, -1).Val() {
			items = append(items, fmt.Sprint(z.Member, "=", z.Score))
		}
	case "hash":
		expires := p.has("HPEXPIRETIME")
		for field, val := range fieldsOf(p.do("HGETALL", key)) {
			var deadline int64
			if expires {
				deadline = max(p.list("HPEXPIRETIME", key, "FIELDS", 1, field)[0].(int64), 0)
			}
			items = append(items, fmt.Sprintf("%s=%s@%d", field, val, deadline))
		}
	case "stream":
		items = p.list("XRANGE", key, "-", "+")
		describeStream(f, name, p.do("XINFO", "STREAM", key, "FULL", "COUNT", 0))
	}
	if kind == "set" || kind == "hash" {
		slices.SortFunc(items, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
	}
	f.add(name+" "+kind, items)
}

// describeStream adds the facts of a stream, and of its groups and consumers.
func describeStream(f facts, name string, info any) {
	fields := fieldsOf(info)
	if own, ok := fields["name"]; ok {
		name += " " + own.(string)
	}
	_, isConsumer := fields["seen-time"]
	for field, fact := range fields {
		switch field {
		case "groups", "consumers":
			for _, part := range fact.([]any) {
				describeStream(f, name, part)
			}
		case "radix-tree-keys", "last-generated-id", "max-deleted-entry-id", "entries-added", "recorded-first-entry-id",
			"last-delivered-id", "entries-read", "lag", "seen-time", "active-time":
			f.add(name+" "+field, fact)
		case "pending":
			if !isConsumer {
				f.add(name+" "+field, fact)
			}
		}
	}
}
