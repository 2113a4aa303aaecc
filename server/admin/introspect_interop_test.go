//go:build interop

package admin_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
	"moonbase/server/version"
)

// commandFacts returns what a server says of each command and subcommand, by topic.
func commandFacts(t *testing.T, client *redis.Client) map[string]map[string]string {
	facts := map[string]map[string]string{}
	var add func(rows []any)
	add = func(rows []any) {
		for _, row := range rows {
			row := row.([]any)
			var specs []string
			for _, spec := range row[8].([]any) {
				spec := spec.(map[any]any)
				// Moonbase leaves keys that follow a keyword to COMMAND GETKEYS.
				if spec["begin_search"].(map[any]any)["type"] == "index" {
					specs = append(specs, fmt.Sprint(spec["flags"], spec["begin_search"], spec["find_keys"]))
				}
			}
			flags := slices.DeleteFunc(row[2].([]any), func(flag any) bool { return flag == "no_async_loading" || flag == "asking" })
			facts[row[0].(string)] = map[string]string{
				"arity": fmt.Sprint(row[1]), "flags": fmt.Sprint(flags), "keys": fmt.Sprint(row[3:6]),
				"categories": fmt.Sprint(row[6]), "tips": fmt.Sprint(row[7]), "key specs": fmt.Sprint(specs),
			}
			add(row[9].([]any))
		}
	}
	rows, err := client.Do(t.Context(), "COMMAND").Slice()
	require.NoError(t, err)
	add(rows)

	for name, topics := range facts {
		reply, err := client.Do(t.Context(), "COMMAND", "DOCS", name).Result()
		require.NoError(t, err)
		docs := reply.(map[any]any)[name].(map[any]any)
		topics["group"] = fmt.Sprint(docs["group"])
		if since, ok := docs["since"].(string); ok && !strings.HasSuffix(name, "|help") {
			topics["since"] = since
		}
	}
	return facts
}

func TestInteropCommandTable(t *testing.T) {
	ours := commandFacts(t, servertest.Start(t).Client())
	theirs := commandFacts(t, servertest.Client(t, servertest.StartRedis(t).Addr))
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		if ours[name] == nil {
			parent, _, isSub := strings.Cut(name, "|")
			if since := cmp.Or(theirs[name]["since"], "0"); since <= version.Redis && theirs[name]["group"] != "module" && (!isSub || ours[parent] != nil) {
				missing = append(missing, name)
			}
			continue
		}
		for topic, want := range theirs[name] {
			if got := ours[name][topic]; got != want {
				assert.Fail(t, fmt.Sprintf("%s: %s is %s, and in Redis %s", name, topic, got, want))
			}
		}
	}
	t.Log("Commands of Redis", version.Redis, "that are not served:", missing)
}
