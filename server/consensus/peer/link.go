package peer

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const (
	// maxQueued is the most messages that wait for one connection. Raft itself bounds their bytes.
	maxQueued = 4096
	// commitDelay is how long news of a commit waits for an entry to travel with.
	// Under load there always is one, which halves the messages.
	commitDelay = 2 * time.Millisecond
	// writeSize is how many bytes of messages are gathered before a write.
	writeSize = 256 << 10
)

// Link sends messages to one node, and connects again whenever it must. It never
// makes its caller wait: a message that cannot be sent is dropped, which Raft bears.
type Link struct {
	dialer *Dialer
	// Entries have a connection of their own, so that a large one holds up no heartbeat.
	entries, control lane
}

// lane is one connection of a Link.
type lane struct {
	wake, redial chan struct{}
	delay        *time.Timer

	mu        sync.Mutex
	connected bool
	since     time.Time
	queue     []*pb.Message
	// delayed, unless nil, is an append without entries. Any later append replaces it.
	delayed *pb.Message
}

// NewLink returns a Link that is not connected until Run.
func NewLink(dialer *Dialer) *Link {
	l := &Link{dialer: dialer}
	for _, lane := range l.lanes() {
		lane.wake, lane.redial, lane.delay = make(chan struct{}, 1), make(chan struct{}, 1), time.NewTimer(0)
	}
	return l
}

func (l *Link) lanes() []*lane { return []*lane{&l.entries, &l.control} }

// Run keeps the link up until ctx ends. target says where to connect and with which
// command. report hears of each attempt's outcome, and of each connection's end.
func (l *Link) Run(ctx context.Context, target func() (address string, hello []string), report func(error)) {
	var running sync.WaitGroup
	for _, lane := range l.lanes() {
		running.Go(func() {
			for ctx.Err() == nil {
				address, hello := target()
				conn, _, err := l.dialer.open(ctx, address, hello, l.dialer.silence())
				if err == nil {
					report(nil)
					err = lane.serve(ctx, l.dialer, conn)
				}
				if ctx.Err() == nil {
					report(err)
				}
				select {
				case <-time.After(l.dialer.Timeout() / 2):
				case <-lane.redial:
				case <-ctx.Done():
				}
			}
		})
	}
	running.Wait()
}

// Redial ends the pause between two attempts to connect.
func (l *Link) Redial() {
	for _, lane := range l.lanes() {
		offer(lane.redial)
	}
}

func offer(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Send queues m, or reports false if it is dropped.
func (l *Link) Send(m *pb.Message) bool {
	lane, isAppend := &l.control, m.GetType() == pb.MsgApp
	if isAppend {
		lane = &l.entries
	}
	lane.mu.Lock()
	defer lane.mu.Unlock()
	switch {
	case !lane.connected || len(lane.queue) >= maxQueued:
		return false
	case isAppend && len(m.GetEntries()) == 0:
		if lane.delayed == nil {
			lane.delay.Reset(commitDelay)
		}
		lane.delayed = m
	default:
		lane.queue, lane.delayed = append(lane.queue, m), nil
		offer(lane.wake)
	}
	return true
}

func (l *lane) setConnected(connected bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connected, l.since, l.queue, l.delayed = connected, time.Now(), nil, nil
}

// take returns the queue, and leaves spare in its place.
func (l *lane) take(spare []*pb.Message, withDelayed bool) (messages []*pb.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if messages, l.queue = l.queue, spare; withDelayed && l.delayed != nil {
		messages, l.delayed = append(messages, l.delayed), nil
	}
	return messages
}

// serve writes to conn until it fails.
func (l *lane) serve(ctx context.Context, d *Dialer, conn net.Conn) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	ended := make(chan error, 1)
	go func() { ended <- cmp.Or(d.watch(conn), net.ErrClosed) }()
	l.setConnected(true)
	defer l.setConnected(false)
	var messages []*pb.Message
	var buffer []byte
	for {
		select {
		case <-l.wake:
			messages = l.take(messages[:0], false)
		case <-l.delay.C:
			messages = l.take(messages[:0], true)
		case err := <-ended:
			return err
		}
		for i, m := range messages {
			if buffer = AppendMessage(buffer, m, d.Now()); len(buffer) < writeSize && i+1 < len(messages) {
				continue
			}
			if _, err := conn.Write(buffer); err != nil {
				conn.Close()
				return <-ended
			}
			if buffer = buffer[:0]; cap(buffer) > 8*writeSize {
				buffer = nil
			}
		}
		clear(messages)
	}
}

// Connected reports whether both connections are up.
func (l *Link) Connected() bool { return l.entries.isConnected() && l.control.isConnected() }

func (l *lane) isConnected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connected
}

// State returns when the connection for entries was made, or zero while it is down, and the bytes that wait for it.
func (l *Link) State() (since time.Time, queued int) {
	l.entries.mu.Lock()
	defer l.entries.mu.Unlock()
	if l.entries.connected {
		since = l.entries.since
	}
	for _, m := range l.entries.queue {
		queued += proto.Size(m)
	}
	return since, queued
}
