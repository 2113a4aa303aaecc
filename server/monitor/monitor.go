// Package monitor words the lines of MONITOR, and sends them to the clients that have asked.
// The engine makes a Line of each command, and shows them when their transaction commits.
package monitor

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Client queues text that may leave once the journal is durable up to offset. It does not wait.
type Client interface {
	Push(text []byte, offset int64)
}

// Feed is safe for concurrent use. Its zero value has no clients.
type Feed struct {
	watched atomic.Bool
	mu      sync.Mutex
	clients []Client
}

// Watched reports whether the feed has any client.
func (f *Feed) Watched() bool { return f.watched.Load() }

// Set adds or removes a client.
func (f *Feed) Set(client Client, on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if on {
		f.clients = append(f.clients, client)
	} else {
		f.clients = slices.DeleteFunc(f.clients, func(other Client) bool { return other == client })
	}
	f.watched.Store(len(f.clients) > 0)
}

// Show sends lines to every client. It reads the clock in the order of sending.
func (f *Feed) Show(clock func() time.Time, lines [][]byte, offset int64) {
	if len(lines) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now := clock().UnixMicro()
	var text []byte
	for _, line := range lines {
		text = fmt.Appendf(text, "+%d.%06d %s\r\n", now/1e6, now%1e6, line)
	}
	for _, client := range f.clients {
		client.Push(text, offset)
	}
}

// Line describes a command that origin has run in db.
func Line(db int, origin string, args [][]byte) []byte {
	line := fmt.Appendf(nil, "[%d %s]", db, origin)
	for _, arg := range args {
		line = appendQuoted(append(line, ' '), arg)
	}
	return line
}

// appendQuoted appends arg as redis-cli would read it back, in printable ASCII.
func appendQuoted(line, arg []byte) []byte {
	const digits = "0123456789abcdef"
	line = append(line, '"')
	for _, b := range arg {
		if i := strings.IndexByte("\\\"\n\r\t\a\b", b); i >= 0 {
			line = append(line, '\\', `\"nrtab`[i])
		} else if b < ' ' || b > '~' {
			line = append(line, '\\', 'x', digits[b>>4], digits[b&15])
		} else {
			line = append(line, b)
		}
	}
	return append(line, '"')
}
