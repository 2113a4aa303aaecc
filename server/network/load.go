package network

import "time"

// When many clients each keep a worker only briefly busy, waking it for every one of
// them costs more than their requests do, and slows their own sends too. The worker then
// sleeps after a short round, so that requests gather, as a network card coalesces
// interrupts. That delays a request by about 60 µs at most, and never one of a few clients.
// Measured: the wake-ups cost a seventh of an unpipelined call. When other programs keep
// every core busy, coalescing saves nothing, and has cost up to 7% of the CPU time.
const (
	// A worker coalesces once it has served this many different clients within one loadWindow.
	minClientsToCoalesce = 32
	loadWindow           = time.Millisecond
	// coalesceDelay is the sleep that a worker asks for. Linux adds 50 µs of slack.
	coalesceDelay = 10 * time.Microsecond
)

// loadDetector counts the different clients that a worker serves in each window of time.
type loadDetector struct {
	// manyClients says that the last window had at least minClientsToCoalesce.
	manyClients bool
	window      int64
	clients     int
}

func (d *loadDetector) observe(round []*conn, now time.Duration) {
	if window := int64(now / loadWindow); window != d.window {
		*d = loadDetector{manyClients: window == d.window+1 && d.clients >= minClientsToCoalesce, window: window}
	}
	for _, client := range round {
		if client.loopState.window != d.window {
			client.loopState.window = d.window
			d.clients++
		}
	}
}
