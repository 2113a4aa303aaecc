// Package scripts holds the standard modules, which are built into the server.
package scripts

import "embed"

// FS holds the modules at its root, and what they require in lib.
//
//go:embed *.lua lib
var FS embed.FS
