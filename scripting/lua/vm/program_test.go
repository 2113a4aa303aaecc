package vm

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The memory limit knows loaded code only by this estimate.
func TestProgramsTakeNoMoreThanTheirEstimate(t *testing.T) {
	s := New()
	for _, statement := range []string{"a=a ", "a=g ", "a=a.b.c.d.e.f.g.h ", "a=a+a*a-a/a%a ", "a=a..a..a ", "a(a,a,a,a,a,a)", "a:b()", "a()", "a=-#a<a or a "} {
		for _, terms := range []int{0, maxTerms} {
			before := liveHeap()
			p, err := compileWith("local a "+strings.Repeat(statement, 1000), "@test", terms)
			require.NoError(t, err)
			main := s.Instantiate(p)
			assert.LessOrEqual(t, liveHeap()-before, p.bytes, statement)
			runtime.KeepAlive(main)
		}
	}
}
