package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"moonbase/datatypes/resp"
)

const (
	// maxQueued is how many bytes of messages may wait for their commit, and then for each node.
	maxQueued = 64 << 20
	// messageOverhead is about what a queued message costs beyond its text.
	messageOverhead = 64
	// redialDelay is the pause after a node could not be reached.
	redialDelay = 100 * time.Millisecond
)

// RelayOptions are what a Relay depends on.
type RelayOptions struct {
	Log      *slog.Logger
	Topology func() Topology
	// WaitDurable returns nil once the shard's log is committed up to offset, and an error if it never will be.
	WaitDurable func(offset int64) error
	// Connect returns a connection whose other end is passed to that node's Receive.
	Connect func(context.Context, Node) (net.Conn, error)
}

// Relay sends what is published on this node to the others, in order and at most once. It
// never makes a publisher wait: a node that is down or far behind misses messages.
type Relay struct {
	options RelayOptions
	queue   *queue
}

// message is a PUBLISH or SPUBLISH command.
type message struct {
	command   []byte
	shardOnly bool
	offset    int64
}

// NewRelay returns a Relay that sends nothing until Run.
func NewRelay(options RelayOptions) *Relay {
	return &Relay{options, newQueue(options.Log)}
}

// Send queues a message, which leaves once the log is committed up to offset. name is PUBLISH,
// for all nodes, or SPUBLISH, for those of this shard.
func (r *Relay) Send(name string, channel, payload []byte, offset int64) {
	r.queue.add(message{resp.AppendCommand(nil, []byte(name), channel, payload), name == "SPUBLISH", offset})
}

// Run works until ctx ends. It connects to a node when it first has a message for it.
func (r *Relay) Run(ctx context.Context) {
	type sender struct {
		*queue
		stop context.CancelFunc
	}
	var running sync.WaitGroup
	defer running.Wait()
	senders := map[Node]sender{}
	for batch := r.queue.take(ctx); batch != nil; batch = r.queue.take(ctx) {
		committed := batch[:0]
		for _, m := range batch {
			if r.options.WaitDurable(m.offset) == nil {
				committed = append(committed, m)
			}
		}
		topology, former := r.options.Topology(), senders
		senders = map[Node]sender{}
		for _, shard := range topology.Shards {
			own := shard.ID == topology.Own().ID
			for _, n := range shard.Nodes {
				if n.ID == topology.Self {
					continue
				}
				n = Node{ID: n.ID, Host: n.Host, Port: n.Port}
				s, known := former[n]
				if delete(former, n); !known {
					ctx, stop := context.WithCancel(ctx)
					s = sender{newQueue(r.options.Log.With("address", n.Address())), stop}
					running.Go(func() { r.sendTo(ctx, n, s.queue) })
				}
				senders[n] = s
				for _, m := range committed {
					if own || !m.shardOnly {
						s.add(m)
					}
				}
			}
		}
		for _, s := range former {
			s.stop()
		}
	}
}

// sendTo writes a queue's messages to one node, until ctx ends.
func (r *Relay) sendTo(ctx context.Context, n Node, q *queue) {
	for batch := q.take(ctx); batch != nil; {
		if conn, err := r.options.Connect(ctx, n); err == nil {
			if batch = stream(ctx, conn, batch, q); batch != nil {
				continue
			}
		}
		select {
		case <-time.After(redialDelay):
		case <-ctx.Done():
		}
		batch = q.take(ctx)
	}
}

// stream writes batch and then the queue to conn, until that fails. If conn had ended while
// it was idle, it returns the batch that found it so, of which nothing was sent.
func stream(ctx context.Context, conn net.Conn, batch []message, q *queue) (unsent []message) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for first := true; batch != nil; first, batch = false, q.take(ctx) {
		var data []byte
		for _, m := range batch {
			data = append(data, m.command...)
		}
		if written, err := conn.Write(data); err != nil && written == 0 && !first {
			return batch
		} else if err != nil {
			break
		}
	}
	return nil
}

// ErrBadMessage ends a connection that carries something other than messages.
var ErrBadMessage = errors.New("a node has sent something other than a published message")

// Receive passes on each message that another node's Relay sends, until src fails. deliver must not keep its arguments.
func Receive(src io.Reader, deliver func(shardOnly bool, channel, payload []byte)) error {
	reader := resp.Reader{Limits: resp.Limits{Args: 3, Bulk: 1 << 32}}
	for {
		switch args, err := reader.Next(); {
		case err != nil:
			return errors.Join(ErrBadMessage, err)
		case args == nil:
			reader.Trim()
			if err := reader.Fill(src); err != nil {
				return err
			}
		case len(args) == 3 && (string(args[0]) == "PUBLISH" || string(args[0]) == "SPUBLISH"):
			deliver(args[0][0] == 'S', args[1], args[2])
		default:
			return ErrBadMessage
		}
	}
}

// queue holds messages for one goroutine to take, and drops those that find it full.
type queue struct {
	log  *slog.Logger
	wake chan struct{}

	mu       sync.Mutex
	messages []message
	size     int
	warned   time.Time
}

func newQueue(log *slog.Logger) *queue { return &queue{log: log, wake: make(chan struct{}, 1)} }

func (q *queue) add(m message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size >= maxQueued {
		if time.Since(q.warned) > 10*time.Second {
			q.warned = time.Now()
			q.log.Warn("dropping published messages, as they cannot be sent to another node fast enough")
		}
		return
	}
	q.messages, q.size = append(q.messages, m), q.size+len(m.command)+messageOverhead
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take waits for messages and returns them all, or nil once ctx has ended.
func (q *queue) take(ctx context.Context) (messages []message) {
	for messages == nil {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return nil
		}
		q.mu.Lock()
		messages, q.messages, q.size = q.messages, nil, 0
		q.mu.Unlock()
	}
	return messages
}
