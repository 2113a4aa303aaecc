package scripting

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"moonbase/datatypes/resp"
	"moonbase/scripting/conformance"
	"moonbase/scripting/hosttest"
)

// TestConformance replays the cases that need no keyspace. The server's tests replay them all.
func TestConformance(t *testing.T) {
	for _, c := range conformance.Load(t, "testdata/lua.jsonl", "testdata/lua.known") {
		if slices.ContainsFunc(c.Steps, needsServer) {
			continue
		}
		t.Run(c.Kind+"/"+c.Name, func(t *testing.T) {
			runtime := NewRuntime(Options{RedisVersion: "8.8.0"})
			c.Replay(t, func(args [][]byte) []byte {
				var reply resp.Writer
				script, err := runtime.Scripts.Eval(args[1])
				if err == nil {
					keys, _ := strconv.Atoi(string(args[2]))
					_, err = script.Run(new(hosttest.Host), args[3:3+keys], args[3+keys:], &reply)
				}
				if err != nil {
					reply.Error(err.Error())
				}
				return reply.Buf
			})
		})
	}
}

func needsServer(step conformance.Step) bool {
	if string(step.Send[0]) != "EVAL" || bytes.Contains(step.Send[1], []byte("redis.call")) || bytes.Contains(step.Send[1], []byte("redis.pcall")) {
		return true
	}
	keys, err := strconv.Atoi(string(step.Send[2]))
	return err != nil || keys < 0 || keys > len(step.Send)-3
}
