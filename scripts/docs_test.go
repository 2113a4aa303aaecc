package scripts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/redcon"

	"moonbase/server/moduletest"
	"moonbase/server/servertest"
)

var (
	luaExample = regexp.MustCompile("(?s)```lua\n(-- modules/(\\S+)\n.*?)```")
	cliExample = regexp.MustCompile("(?s)```console\n> (.*?)\n```")
	sampleCode = regexp.MustCompile(`\b048213\b`)
)

// TestDocs saves each page's Lua examples as the files that they name, runs those
// that are tests, and plays each redis-cli example on a new server.
func TestDocs(t *testing.T) {
	for _, page := range []string{"modules-guide.md", "modules-api.md", "modules-composing.md", "standard-commands.md", "triggers.md", "recipes.md"} {
		t.Run(page, func(t *testing.T) {
			text, dir := readDoc(t, page), t.TempDir()
			examples := luaExample.FindAllStringSubmatch(text, -1)
			require.Len(t, examples, strings.Count(text, "```lua"), "each Lua example starts with its file's name")
			for _, example := range examples {
				require.NoError(t, os.WriteFile(filepath.Join(dir, example[2]), []byte(example[1]), 0o644))
			}
			files, err := moduletest.Find(dir)
			require.NoError(t, err)
			for _, file := range files {
				for _, result := range file.Run(servertest.Patience) {
					assert.NoError(t, result.Err, result.Name)
				}
			}

			sessions := cliExample.FindAllStringSubmatch(text, -1)
			require.NotEmpty(t, sessions)
			for _, session := range sessions {
				play(t, servertest.Start(t, "--modules-dir", dir, "--appendonly", "no").Dial(), session[1])
			}
		})
	}
}

func readDoc(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	require.NoError(t, err)
	return string(text)
}

func play(t *testing.T, conn *servertest.Conn, session string) {
	var code string // The random one that stands in for the page's.
	for exchange := range strings.SplitSeq(session, "\n> ") {
		request, want, _ := strings.Cut(exchange, "\n")
		_, reply := redcon.ReadNextRESP([]byte(conn.Do(strings.Fields(sampleCode.ReplaceAllString(request, code))...)))
		if sampleCode.MatchString(want) {
			code = reply.String()
			assert.Regexp(t, `^\d{6}$`, code)
		}
		assert.Equal(t, sampleCode.ReplaceAllString(want, code), asCLIPrints(reply), request)
	}
}

func asCLIPrints(reply redcon.RESP) string {
	switch {
	case reply.Type == redcon.Integer:
		return "(integer) " + reply.String()
	case reply.Type == redcon.Error:
		return "(error) " + reply.String()
	case reply.Type == redcon.String:
		return reply.String()
	case reply.Data == nil:
		return "(nil)"
	case reply.Type == redcon.Bulk:
		return fmt.Sprintf("%q", reply.Data)
	}
	var lines []string
	reply.ForEach(func(item redcon.RESP) bool {
		lines = append(lines, fmt.Sprintf("%d) %s", len(lines)+1, strings.ReplaceAll(asCLIPrints(item), "\n", "\n   ")))
		return true
	})
	return strings.Join(lines, "\n")
}

func TestEveryStandardCommandHasAnExample(t *testing.T) {
	names := servertest.Start(t).Client().CommandList(t.Context(), nil).Val()
	require.Contains(t, names, "lock.acquire")
	text := readDoc(t, "standard-commands.md")
	for _, name := range names {
		assert.True(t, !strings.Contains(name, ".") || strings.Contains(text, "\n> "+strings.ToUpper(name)+" "), name)
	}
}
