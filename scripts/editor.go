package scripts

import "embed"

// EditorFS holds the files that tell the Lua language server about a modules folder.
//
//go:embed .luarc.json types
var EditorFS embed.FS
