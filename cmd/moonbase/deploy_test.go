package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/shardtest"
)

func TestDeployOutlastsAKill(t *testing.T) {
	data, dir, out := t.TempDir(), t.TempDir(), new(strings.Builder)
	p := startServer(t, data)
	require.Equal(t, "+OK\r\n", p.Dial().Do("ACL", "SETUSER", "ci", "on", ">p@ss", "+module|deploy"))
	require.Equal(t, "+OK\r\n", p.Dial().Do("CONFIG", "SET", "requirepass", "other"))
	address := "redis://ci:p%40ss@" + p.Addr
	assert.ErrorContains(t, deployModules(out, []string{dir, address}), "add -allow-empty")
	require.NoError(t, initModules(out, []string{dir}))
	assert.ErrorContains(t, deployModules(out, []string{dir, "redis://" + p.Addr}), "NOAUTH")
	assert.ErrorContains(t, deployModules(out, []string{dir, "redis://:wrong@" + p.Addr}), "WRONGPASS")
	assert.NotContains(t, deployModules(out, []string{dir, "redis://:secret%@" + p.Addr}).Error(), "secret")
	out.Reset()
	require.NoError(t, deployModules(out, []string{dir, address}))
	assert.Equal(t, "counter.lua\nok: deployed to "+p.Addr+"\n", out.String())

	require.NoError(t, os.Rename(filepath.Join(dir, "counter.lua"), filepath.Join(dir, "counter.old")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "good.lua"), []byte(spinModule), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bad.lua"), []byte("\n!"), 0o644))
	assert.ErrorContains(t, deployModules(out, []string{dir, address}), "nothing was deployed")
	assert.Contains(t, out.String(), "bad.lua:2: ")

	p.Kill()
	p = startServer(t, data)
	assert.Equal(t, ":7\r\n", p.Dial().Do("COUNTER.ADD", "visits", "7"))
	require.NoError(t, deployModules(out, []string{t.TempDir(), "redis://" + p.Addr, "--allow-empty"}))
	assert.Contains(t, p.Dial().Do("COUNTER.ADD", "visits", "7"), "unknown command")
}

func TestDeployFindsTheLeader(t *testing.T) {
	shard, dir, out := shardtest.Start(t, 2), t.TempDir(), new(strings.Builder)
	leader := shard.Leader()
	require.NoError(t, initModules(out, []string{dir}))
	require.NoError(t, deployModules(out, []string{dir, "redis://" + shard.Running(leader)[0].Addr}))
	assert.Contains(t, out.String(), "deployed to "+leader.Addr)
	assert.EqualValues(t, 7, leader.Do("COUNTER.ADD", "visits", 7).Val())
}
