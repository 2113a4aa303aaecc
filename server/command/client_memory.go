package command

import (
	"slices"
	"sync"

	"moonbase/server/config"
)

func init() {
	registerInfo("Clients", func(e *Engine, r *report) {
		input, output := e.stats.bufferPeaks.recent(e.clientBuffers())
		r.field("client_recent_max_input_buffer", input)
		r.field("client_recent_max_output_buffer", output)
	})
	registerInfo("Memory", func(e *Engine, r *report) {
		buffers := e.clientBuffers()
		r.field("mem_clients_slaves", buffers.replicas)
		r.field("mem_clients_normal", buffers.normal)
	})
	// maxmemory-clients has no meaning here. Each client has its own limits instead.
	registerInfo("Stats", func(_ *Engine, r *report) { r.field("evicted_clients", 0) })
}

// clientBuffers measures the bytes that wait to run or to be sent.
type clientBuffers struct {
	normal, replicas            int64 // Sums for each kind of client.
	largestInput, largestOutput int64
}

func (e *Engine) clientBuffers() (b clientBuffers) {
	for _, s := range e.allSessions() {
		if s.conn == nil {
			continue
		}
		p := s.profile()
		input, output := int64(p.Unparsed)+p.queuedSize, int64(s.conn.Backlog().Bytes)
		b.largestInput, b.largestOutput = max(b.largestInput, input), max(b.largestOutput, output)
		if s.class() == config.ReplicaClient {
			b.replicas += input + output
		} else {
			b.normal += input + output
		}
	}
	return b
}

// bufferPeaks keeps the largest buffers of the last eight samples. Taken once a
// second, they cover the same time as in Redis.
type bufferPeaks struct {
	mu            sync.Mutex
	input, output [8]int64
	next          int
}

func (p *bufferPeaks) observe(b clientBuffers) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.input[p.next], p.output[p.next] = b.largestInput, b.largestOutput
	p.next = (p.next + 1) % len(p.input)
}

func (p *bufferPeaks) recent(now clientBuffers) (input, output int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(now.largestInput, slices.Max(p.input[:])), max(now.largestOutput, slices.Max(p.output[:]))
}
