package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var rewriteReference = flag.Bool("reference", false, "rewrite the tables of docs/configuration.md")

const referenceMark = "<!-- `make docs` writes the rest of this page from server/config. -->\n"

func reference() string {
	var table strings.Builder
	var meaningless, notApplied, unsupported []string
	for _, row := range Rows() {
		name, value := "`"+row.Name+"`", ""
		if row.Default != "" {
			value = "`" + row.Default + "`"
		}
		switch row.Support {
		case Meaningless:
			meaningless = append(meaningless, name)
		case NotApplied:
			notApplied = append(notApplied, name)
		case Unsupported:
			unsupported = append(unsupported, strings.TrimSuffix(name+" ("+value+")", " ()"))
		case Honoured:
			if row.Alias != "" {
				name += ", `" + row.Alias + "`"
			}
			live := map[bool]string{false: "yes", true: "no"}[row.Fixed || row.path]
			fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", name, value, live, strings.ReplaceAll(row.Description(), "|", `\|`))
		}
	}
	return "\n## Settings\n\n| Name | Default | `CONFIG SET` | Meaning |\n|---|---|---|---|\n" + table.String() +
		"\n## Not supported\n\nThese stop the start, unless they are empty or have the value shown.\n\n" + paragraph(unsupported) +
		"\n## Accepted, with a warning\n\nThe server starts without what these ask for, and logs that.\n\n" + paragraph(notApplied) +
		"\n## Accepted, with no meaning here\n\nThese keep their value for `CONFIG GET` and change nothing. A value that Redis refuses is refused.\n\n" + paragraph(meaningless)
}

func paragraph(items []string) (text string) {
	const width = 120
	line := items[0]
	for _, item := range items[1:] {
		if len(line)+len(item)+3 > width {
			text, line = text+line+",\n", item
		} else {
			line += ", " + item
		}
	}
	return text + line + ".\n"
}

func TestReferenceIsUpToDate(t *testing.T) {
	const path = "../../docs/configuration.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	introduction, tables, found := strings.Cut(lineEnds.Replace(string(page)), referenceMark)
	require.True(t, found)
	if *rewriteReference {
		require.NoError(t, os.WriteFile(path, []byte(introduction+referenceMark+reference()), 0o644))
		return
	}
	assert.Equal(t, reference(), tables, "run `make docs`")
}
