package command_test

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server"
	"moonbase/server/acl"
	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/syntax"
	"moonbase/server/version"
)

var rewriteReference = flag.Bool("reference", false, "rewrite docs/commands.md from the command table")

// standardTable has the built-in commands and those of the standard modules.
func standardTable(t *testing.T) *command.Table {
	cfg := config.New()
	require.NoError(t, cfg.Set("dir", t.TempDir()))
	e, err := server.OpenCore(server.Options{Config: cfg, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	require.NoError(t, e.Close())
	return e.Engine.Table()
}

func TestRowsAreConsistent(t *testing.T) {
	seen := map[string]bool{}
	for cmd := range standardTable(t).All() {
		assert.False(t, seen[cmd.Name], "%s is registered twice", cmd.Name)
		seen[cmd.Name] = true
		assert.NotEmpty(t, cmd.Summary, cmd.Name)
		for category := range strings.FieldsSeq(cmd.Categories) {
			assert.Contains(t, acl.Categories, strings.TrimPrefix(category, "-"), cmd.Name)
		}
		if cmd.Run == nil || cmd.Name == "client|kill" { // It needs at least one of its optional filters.
			continue
		}
		// An arity may let through more than the syntax does, for the handler to refuse.
		least := 1 + strings.Count(cmd.Name, "|") + syntax.LeastWords(cmd.Arguments())
		assert.True(t, cmd.TakesArgs(least), "%s: the syntax allows %d words, and the arity is %d", cmd.Name, least, cmd.Arity)
	}
}

const referenceIntroduction = `# Commands

Moonbase serves these commands. Those that Redis has take the same arguments and give the same replies as in Redis %s.
Upper-case words are sent as they stand, ` + "`[a]` is optional, `a|b` is a choice, and `x [x ...]` is one or more." + `

This page is made from the server's command table by ` + "`make docs`.\n"

var groupTitles = map[string]string{
	"bitmap": "Bitmaps", "connection": "Connections", "generic": "Keys", "geo": "Places", "hash": "Hashes", "hyperloglog": "HyperLogLogs",
	"list": "Lists", "module": "Standard modules", "pubsub": "Pub/sub", "set": "Sets", "sorted-set": "Sorted sets", "stream": "Streams", "string": "Strings",
}

func reference(t *command.Table) string {
	sections := map[string]string{}
	for cmd := range t.All() {
		if cmd.Run == nil || strings.HasSuffix(cmd.Name, "|help") {
			continue
		}
		title := groupTitles[cmd.Group]
		if title == "" {
			title = strings.ToUpper(cmd.Group[:1]) + cmd.Group[1:]
		}
		usage := strings.ToUpper(strings.ReplaceAll(cmd.Name, "|", " ")) + " " + syntax.Format(cmd.Arguments())
		row := []string{"`" + strings.TrimSpace(usage) + "`", cmd.Summary, strings.Join(cmd.ACLCategories(), " ")}
		for i := range row {
			row[i] = strings.ReplaceAll(row[i], "|", `\|`)
		}
		sections[title] += "| " + strings.Join(row, " | ") + " |\n"
	}
	page := fmt.Sprintf(referenceIntroduction, strings.TrimSuffix(version.Redis, ".0"))
	for _, title := range slices.Sorted(maps.Keys(sections)) {
		page += "\n## " + title + "\n\n| Command | What it does | ACL categories |\n|---|---|---|\n" + sections[title]
	}
	return page
}

func TestReferenceIsUpToDate(t *testing.T) {
	const path = "../../docs/commands.md"
	want := reference(standardTable(t))
	if *rewriteReference {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, strings.ReplaceAll(string(got), "\r\n", "\n"), "run `make docs`")
}
