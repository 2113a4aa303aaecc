package journal

import "bytes"

// The deployed modules are recorded as the message of a PING. Redis and Valkey pass over
// that, in a log as in a primary's stream, and no command of a client is ever recorded as one.
const modulesPrefix = "moonbase-modules:"

// ModulesCommand returns the command that replaces the deployed modules with those in bundle.
func ModulesCommand(bundle string) [][]byte {
	return [][]byte{[]byte("PING"), []byte(modulesPrefix + bundle)}
}

// ModulesIn returns the bundle of a ModulesCommand, if args are one.
func ModulesIn(args [][]byte) (bundle []byte, ok bool) { return messageIn(args, modulesPrefix) }

// messageIn returns the message of a PING, after its prefix.
func messageIn(args [][]byte, prefix string) (rest []byte, ok bool) {
	if len(args) != 2 || !bytes.EqualFold(args[0], []byte("ping")) {
		return nil, false
	}
	return bytes.CutPrefix(args[1], []byte(prefix))
}
