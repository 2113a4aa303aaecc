package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers is the table in docs/architecture.md, top first. A name that ends in a
// slash stands for the packages below it alone.
var layers = []string{"cmd", "server/servertest", "server", "server/", "scripts", "modules", "scripting", "persistence", "datatypes"}

func layerOf(t *testing.T, pkg string) int {
	pkg = strings.TrimPrefix(pkg, "moonbase/")
	layer := slices.Index(layers, pkg)
	if layer < 0 {
		top, _, _ := strings.Cut(pkg, "/")
		layer = max(slices.Index(layers, top), slices.Index(layers, top+"/"))
	}
	require.GreaterOrEqual(t, layer, 0, "%s is in no layer", pkg)
	return layer
}

func TestImportsPointDown(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "moonbase/...").Output()
	require.NoError(t, err)
	require.Contains(t, string(listing), "moonbase/datatypes/keyspace ")
	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			if strings.HasPrefix(imported, "moonbase/") {
				assert.LessOrEqual(t, layerOf(t, packages[0]), layerOf(t, imported), "%s imports %s", packages[0], imported)
			}
		}
	}
}
