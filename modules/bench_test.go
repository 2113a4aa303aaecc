package modules

import (
	"testing"

	"moonbase/datatypes/resp"
	"moonbase/scripting/hosttest"
)

// BenchmarkEmptyCommand times the checking of arguments and the call.
func BenchmarkEmptyCommand(b *testing.B) {
	f := newFixture(b, "empty.lua", `redis.register_command{name = "empty", callback = function() return 1 end, args = {
		{name = "key", type = "key"}, {name = "limit", type = "integer", min = 1}, {name = "window", type = "integer"},
		{name = "cost", type = "integer", token = "COST", default = 1}, {name = "peek", type = "pure-token", token = "PEEK"},
	}}`).unwatched()
	command, args := f.commands["empty"], hosttest.Words("EMPTY", "k:000000012345", "10", "1000")
	host := new(hosttest.Host)
	var reply resp.Writer
	b.ReportAllocs()
	for b.Loop() {
		reply.Truncate(0)
		if outcome, err := command.Run(host, args, &reply); err != nil || outcome.Failed {
			b.Fatal(err, string(reply.Buf))
		}
	}
}
