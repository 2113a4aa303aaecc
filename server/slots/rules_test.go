package slots_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
	"moonbase/server/slots"
)

const rulesTranscript = "testdata/rules.txt"

func TestRules(t *testing.T) {
	m := start(t, 1)
	half := slots.Table{Served: slots.Range(0, slots.Count/2-1), Owner: func(int) string { return "127.0.0.1:1" }}
	require.NoError(t, m.node.Engine().SetSlots(t.Context(), half))
	servertest.Transcript{Addr: m.node.Addr}.Play(t, rulesTranscript)
}
