package replication

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"moonbase/persistence/rdb"
	"moonbase/server/config"
)

// LinkState is how far a replica has got with its primary, as ROLE names it.
type LinkState string

// The states of a link.
const (
	Waiting    LinkState = "connect"
	Connecting LinkState = "connecting"
	Syncing    LinkState = "sync"
	Connected  LinkState = "connected"
	// Halted follows a command that could not be applied. Only REPLICAOF ends it.
	Halted LinkState = "none"
)

// A link that fails is tried again after a delay that doubles. A snapshot costs the
// primary much, so a failed one has a delay of its own, which grows faster and further.
// It starts higher if the snapshot has what Moonbase does not support.
const (
	firstDelay       = 50 * time.Millisecond
	maxDelay         = time.Second
	unsupportedDelay = 5 * time.Second
	maxSnapshotDelay = time.Minute
)

// backoff is the last delay of each kind.
type backoff struct{ connect, snapshot time.Duration }

// next returns the delay after a connection that reached a state, and failed with err.
func (b *backoff) next(reached LinkState, err error) time.Duration {
	switch reached {
	case Syncing:
		b.snapshot = min(max(4*b.snapshot, firstDelay), maxSnapshotDelay)
		if errors.Is(err, rdb.ErrUnsupported) {
			b.snapshot = max(b.snapshot, unsupportedDelay)
		}
		return b.snapshot
	case Connected:
		*b = backoff{}
	}
	b.connect = min(max(2*b.connect, firstDelay), maxDelay)
	return b.connect
}

// link is a replica's attempts to follow one primary. A change of role cancels it
// under mu and every key lock, so whoever holds either can trust ctx.
type link struct {
	node    *Node
	primary config.Primary
	ctx     context.Context
	cancel  context.CancelFunc
	// forceFullSync asks for a snapshot even if the history could be continued.
	forceFullSync bool
	// handOver, until it has been told the outcome, asks the primary to promote itself first.
	handOver chan<- error

	// The node's mu guards the rest.
	state                LinkState
	lastHeard, downSince time.Time
	lastError            error
	// primaryDigest is that of the primary's modules, or empty if it has named none.
	primaryDigest string
	differSince   time.Time
	differLogged  bool
}

func address(p config.Primary) string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Port)) }

func (n *Node) newLink(primary config.Primary, afresh bool) *link {
	l := &link{node: n, primary: primary, forceFullSync: afresh, state: Waiting}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// start is called with mu held.
func (l *link) start() {
	if n := l.node; !n.closed {
		n.log.Info("following a primary", "primary", address(l.primary))
		n.links.Go(l.run)
	}
}

func (l *link) run() {
	for delays := new(backoff); ; {
		err := l.connect()
		reached, halted := l.fail(err)
		if halted {
			return
		}
		select {
		case <-time.After(delays.next(reached, err)):
		case <-l.ctx.Done():
			return
		}
	}
}

// fail notes the end of a connection, and returns how far that had got.
func (l *link) fail(err error) (reached LinkState, halted bool) {
	n := l.node
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.updateFlags()
	if errors.Is(err, io.EOF) {
		err = errors.New("the primary closed the connection")
	}
	reached, l.state = l.state, Waiting
	if reached == Connected {
		l.downSince = time.Now()
	}
	switch {
	case l.ctx.Err() != nil:
		return reached, true
	case errors.Is(err, errCannotApply):
		l.state = Halted
		n.log.Error("stopped following the primary; REPLICAOF starts again", "primary", address(l.primary), "offset", n.backlog.end, "cause", err)
	case l.lastError == nil || l.lastError.Error() != err.Error():
		n.log.Warn("no link to the primary", "primary", address(l.primary), "cause", err)
	}
	l.lastError = err
	return reached, l.state == Halted
}

func (l *link) setState(state LinkState) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	if l.state, l.lastHeard = state, time.Now(); state == Connected {
		l.lastError = nil
	}
	l.node.updateFlags()
}

// connect follows the primary over one connection, until that fails.
func (l *link) connect() error {
	n := l.node
	if err := n.host.Storable(); err != nil && !l.needsSnapshot() && l.handOver == nil {
		return err
	}
	l.setState(Connecting)
	dialing, cancel := context.WithTimeout(l.ctx, n.timeout())
	raw, err := n.host.Dial(dialing, address(l.primary))
	cancel()
	if err != nil {
		return err
	}
	raw = n.host.ListPrimary(raw)
	defer raw.Close()
	defer context.AfterFunc(l.ctx, func() { raw.Close() })()

	conn := &timedConn{Conn: raw, timeout: n.timeout, read: &n.received}
	c := &connection{l, client{conn, bufio.NewReaderSize(conn, transferBuffer)}}
	if err := c.handshake(); err != nil {
		return err
	}
	if err := c.synchronise(); err != nil {
		return err
	}
	l.setState(Connected)
	return c.follow()
}

func (l *link) needsSnapshot() bool {
	id, _ := l.psyncArgs()
	return id == "?"
}

// psyncArgs returns the arguments of PSYNC.
func (l *link) psyncArgs() (id string, offset int64) {
	n := l.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if l.forceFullSync || !n.backlog.on() {
		return "?", -1
	}
	return n.id, n.backlog.end + 1
}

// connection is one try of a link.
type connection struct {
	*link
	client
}

// ownCapability is how a Moonbase replica tells itself from a Valkey one.
const ownCapability = "moonbase"

// valkeyVersion is that of the newest snapshots that Moonbase reads. Valkey
// sends fields with a deadline only to a replica that names it.
const valkeyVersion = "9.0.0"

func (c *connection) handshake() error {
	cfg := c.node.config
	if password := config.MasterAuth.In(cfg); password != "" {
		words := []string{"AUTH", password}
		if user := config.MasterUser.In(cfg); user != "" {
			words = []string{"AUTH", user, password}
		}
		reply, err := c.ask(words...)
		if err != nil {
			return err
		}
		if reply != "+OK" { // An unknown command is quoted with its arguments.
			return c.reportHandOver(fmt.Errorf("the primary refused masterauth: %.200q", strings.ReplaceAll(reply, password, "...")))
		}
	}

	port := config.ReplicaAnnouncePort.In(cfg)
	if port == 0 {
		port = c.node.host.ListeningPort()
	}
	requests := [][]string{
		{"REPLCONF", "listening-port", strconv.FormatInt(port, 10)},
		{"REPLCONF", "capa", "eof", "capa", "psync2", "capa", ownCapability},
		{"REPLCONF", "version", valkeyVersion},
	}
	if ip := config.ReplicaAnnounceIP.In(cfg); ip != "" {
		requests = append(requests, []string{"REPLCONF", "ip-address", ip})
	}
	for _, request := range requests {
		if _, err := c.ask(request...); err != nil { // A primary may refuse what it does not know.
			return err
		}
	}
	return nil
}

func (c *connection) synchronise() error {
	id, offset := c.psyncArgs()
	request := []string{"PSYNC", id, strconv.FormatInt(offset, 10)}
	if c.handOver != nil {
		request = append(request, "FAILOVER")
	}
	reply, err := c.ask(request...)
	if err != nil {
		return err
	}
	if strings.HasPrefix(reply, "+") {
		_ = c.reportHandOver(nil)
	}
	switch words := strings.Fields(reply); {
	case words[0] == "+CONTINUE" && id != "?" && len(words) == 1:
		return c.resume(id)
	case words[0] == "+CONTINUE" && id != "?" && isID(words[1]):
		return c.resume(words[1])
	case words[0] == "+FULLRESYNC" && len(words) == 3 && isID(words[1]):
		if offset, err := strconv.ParseUint(words[2], 10, 62); err == nil {
			return c.load(words[1], int64(offset))
		}
	}
	return c.reportHandOver(fmt.Errorf("the primary answered PSYNC with %.200q", reply))
}

func isID(s string) bool { return len(s) == idLength && strings.Trim(s, "0123456789abcdef") == "" }

func (c *connection) resume(id string) error {
	n := c.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if id != n.id {
		n.renameHistory(id)
	}
	n.log.Info("resumed following the primary", "primary", address(c.primary), "offset", n.backlog.end)
	return nil
}

// load takes the snapshot with which a history goes on from offset.
func (c *connection) load(id string, offset int64) error {
	n, began := c.node, time.Now()
	c.setState(Syncing)
	payload, size, err := openPayload(c.in)
	if err != nil {
		return err
	}
	defer keepAlive(c.conn)()
	snapshot := struct {
		io.Reader
		io.Closer
	}{payload, c.conn}
	err = n.host.Import(c.ctx, snapshot, size, func(db int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.startHistory(id)
		c.primaryDigest = ""
		n.backlog.start(offset)
		n.encoder.DB, c.forceFullSync = db, false
	})
	if err != nil {
		return fmt.Errorf("full synchronisation failed, and the data is unchanged: %w", err)
	}
	n.log.Info("full synchronisation finished", "primary", address(c.primary), "took", time.Since(began))
	return nil
}
