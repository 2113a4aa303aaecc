package journal

// A shard records its slots as it does the deployed modules. A standalone server passes over that, as Redis does.
const shardPrefix = "moonbase-shard:"

// ShardCommand returns the command that replaces what a shard knows of its cluster.
func ShardCommand(state []byte) [][]byte {
	return [][]byte{[]byte("PING"), append([]byte(shardPrefix), state...)}
}

// ShardIn returns the state of a ShardCommand, if args are one.
func ShardIn(args [][]byte) (state []byte, ok bool) { return messageIn(args, shardPrefix) }
