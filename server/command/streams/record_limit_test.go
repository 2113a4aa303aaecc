package streams_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

func TestTheLogDoesNotMultiplyLongNames(t *testing.T) {
	c := servertest.Start(t, "--appendonly", "yes").Dial()
	long := strings.Repeat("n", 1<<20)
	c.Do("EVAL", "for i = 1, 300 do redis.call('XADD', 's', i, 'f', 'v') end", "0")
	c.Do("XGROUP", "CREATE", "s", long, "0")
	require.Contains(t, c.Do("XREADGROUP", "GROUP", long, "me", "COUNT", "150", "STREAMS", "s", ">"), "150-0")
	require.Contains(t, c.Do("XREADGROUP", "GROUP", long, "me", "COUNT", "150", "STREAMS", "s", ">"), "300-0")
	ids := slices.Repeat([]string{"1"}, 300)
	for _, request := range [][]string{
		append([]string{"XCLAIM", "s", long, "you", "0"}, ids...),
		{"XREADGROUP", "GROUP", long, "you", "STREAMS", "s", "0"},
		{"XAUTOCLAIM", "s", long, "you", "0", "0", "COUNT", "1000"},
		append([]string{"XACKDEL", "s", long, "IDS", "300"}, ids...),
		append([]string{"XDELEX", "s", "DELREF", "IDS", "300"}, ids...),
	} {
		assert.Contains(t, c.Do(request...), "long names", request[0])
	}
	assert.Equal(t, ":300", c.Say("XLEN s"))
	assert.NotContains(t, c.Do("XINFO", "CONSUMERS", "s", long), "you")
}
