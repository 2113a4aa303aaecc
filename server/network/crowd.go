package network

import "time"

// When many clients each keep a driver only briefly busy, waking it for every one
// of them costs more than their requests do, and slows their own sends too. The
// driver then naps after a short round, as a network card holds back interrupts.
// That delays a request by about 60 µs at most, and never one of a few clients.
const (
	// A crowd is this many different clients within one crowdWindow.
	crowdSize   = 32
	crowdWindow = time.Millisecond
	// napTime is what a nap asks for. Linux adds 50 µs of slack.
	napTime = 10 * time.Microsecond
)

// crowd counts the clients that a driver serves.
type crowd struct {
	// present says that the last window had a crowd.
	present bool
	window  int64
	clients int
}

func (c *crowd) count(round []*conn, now time.Duration) {
	if window := int64(now / crowdWindow); window != c.window {
		*c = crowd{present: window == c.window+1 && c.clients >= crowdSize, window: window}
	}
	for _, client := range round {
		if client.seat.window != c.window {
			client.seat.window = c.window
			c.clients++
		}
	}
}
