package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShardsAreAddedAndRemoved(t *testing.T) {
	const keys = 2000
	c := startNodes(t, 5)
	at := c.addresses()
	c.succeeds("create", "--members", "1", at[0])
	conn := c.nodes[0].Dial()
	conn.Do("EVAL", "for i = 1, ARGV[1] do redis.call('SET', 'k' .. i, i) end", "0", fmt.Sprint(keys))
	conn.Say("MGET a b")
	conn.Say("SELECT 1")
	conn.Say("SET k v")
	c.fails("only one shard", "remove-shard", at[0], at[0])
	c.fails("database 1 has keys", "add-shard", at[0], at[1], "--force")
	conn.Say("DEL k")
	c.fails(`command "mget"`, "add-shard", at[0], at[1])
	c.fails("is an option of", "status", at[0], "--force")
	require.Contains(t, c.info(1), "raft_role:none", "a refusal has changed something")
	assertKeys := func(nodes ...int) {
		t.Helper()
		total := 0
		for _, i := range nodes {
			var size int
			_, _ = fmt.Sscanf(c.nodes[i].Dial().Say("DBSIZE"), ":%d", &size)
			assert.InDelta(t, keys/len(nodes), size, 100)
			total += size
		}
		require.Equal(t, keys, total)
	}

	c.interrupt("create", "--members", "1", at[0], at[1], "--force")
	assertKeys(0, 1)
	c.interrupt("add-shard", at[1], at[2], at[3])
	assert.NotContains(t, c.succeeds("add-shard", at[0], at[2], at[3]), "Moving")
	assertKeys(0, 1, 2)
	status := c.succeeds("status", at[3])
	assert.Equal(t, 3, strings.Count(status, "Modules: "))
	assert.Contains(t, status, "Slots: 0-5460 (5461)")

	c.fails("neither the ID nor the address", "remove-shard", at[0], at[4])
	c.interrupt("remove-shard", at[0], at[0])
	c.nodes[0].Kill()
	c.succeeds("remove-shard", at[1], at[0])
	assertKeys(1, 2)
	assert.NotContains(t, c.succeeds("status", at[1]), at[0])

	// A shard that is gone for good can be removed only if it has no slots.
	require.Equal(t, "+OK", c.nodes[4].Dial().Say("CLUSTER ADDSHARD "+at[4]+" "+at[1]))
	c.nodes[4].Kill()
	c.fails("answers", "status", at[1])
	c.fails("answers", "remove-shard", at[1], at[4], "--timeout", "1ms")
	c.succeeds("remove-shard", at[1], at[4], "--force")
	c.nodes[1].Kill()
	c.fails("no leader to move them", "remove-shard", at[2], at[1], "--force")
}
