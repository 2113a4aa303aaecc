package admin

import (
	"slices"
	"sync"
	"time"

	"moonbase/server/config"
	"moonbase/server/stats"
)

const rateInterval = 500 * time.Millisecond

// samples are the figures of INFO that come from readings over time.
type samples struct {
	calls, input, output, replicationInput, replicationOutput stats.Rate

	mu sync.Mutex
	// The largest buffers of the last eight seconds, which is as long as in Redis.
	largestInput, largestOutput [8]int64
	next                        int
}

func (a *Admin) startSampling() {
	s := &a.samples
	a.engine.Every(rateInterval, func() {
		in, out := a.engine.Stats.TotalNetBytes()
		received, sent := a.storage.Replication.Traffic()
		s.calls.Observe(a.totalCalls())
		s.input.Observe(in)
		s.output.Observe(out)
		s.replicationInput.Observe(received)
		s.replicationOutput.Observe(sent)
	})
	a.engine.Every(time.Second, func() {
		buffers := a.clientBuffers()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.largestInput[s.next], s.largestOutput[s.next] = buffers.largestInput, buffers.largestOutput
		s.next = (s.next + 1) % len(s.largestInput)
	})
}

func (s *samples) recentLargest(now clientBuffers) (input, output int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(now.largestInput, slices.Max(s.largestInput[:])), max(now.largestOutput, slices.Max(s.largestOutput[:]))
}

func kilobytesPerSecond(rate *stats.Rate) float64 { return float64(rate.PerSecond()) / 1024 }

func (a *Admin) totalCalls() int64 {
	var totals stats.Totals
	for cmd := range a.engine.Table().All() {
		a.engine.Stats.AddTotals(&totals, cmd.Stats)
	}
	return totals.Calls
}

// clientBuffers measures the bytes that wait to run or to be sent.
type clientBuffers struct {
	normal, replicas            int64 // Sums for each kind of client.
	largestInput, largestOutput int64
}

func (a *Admin) clientBuffers() (b clientBuffers) {
	for _, s := range a.engine.Sessions() {
		input, output := s.Buffered()
		b.largestInput, b.largestOutput = max(b.largestInput, input), max(b.largestOutput, output)
		if s.Class() == config.ReplicaClient {
			b.replicas += input + output
		} else {
			b.normal += input + output
		}
	}
	return b
}
