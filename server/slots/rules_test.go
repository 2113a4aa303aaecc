package slots_test

import (
	"testing"

	"moonbase/server/servertest"
	"moonbase/server/shardtest"
)

const rulesTranscript = "testdata/rules.txt"

func TestRules(t *testing.T) {
	servertest.Transcript{Addr: shardtest.StartCluster(t, 2, 1).LeaderOf(0).Addr}.Play(t, rulesTranscript)
}
