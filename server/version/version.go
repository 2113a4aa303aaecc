// Package version says which release this is.
package version

// Redis is the version whose commands Moonbase serves. Clients choose features by it.
const Redis = "8.4.0"

// Moonbase is its own. A release build sets it with the linker.
var Moonbase = "0.1.0-dev"
