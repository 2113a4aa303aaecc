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

// Values above the top of the stack and functions in spare frames are not counted, so they must not stay.
func TestReturnedCallsKeepNothingAlive(t *testing.T) {
	s := New()
	s.MemoryLimit = 4 << 20
	before, peak := liveHeap(), 0
	s.SetGlobal("big", s.NewFunction(func(s *State) int {
		peak = max(peak, liveHeap()-before)
		return s.Return(s.String(strings.Repeat("x", 1<<20)))
	}))
	p, err := Compile(`
		local function down(n)
			if n > 0 then down(n - 1) return end
			local text = big();
			(function() return text end)()
		end
		for depth = 400, 1, -10 do down(depth) end`, "@test")
	require.NoError(t, err)
	_, err = s.Run(s.Instantiate(p))
	require.NoError(t, err)
	assert.Less(t, peak, 2*s.MemoryLimit)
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
