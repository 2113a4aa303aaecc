// Package scripts holds the standard modules, which are built into the server.
package scripts

import "embed"

// FS holds the modules at its root.
//
//go:embed *.lua
var FS embed.FS
