package replication

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"moonbase/datatypes/resp"
)

var errCannotApply = errors.New("cannot apply the primary's stream")

// keptBytes is the largest buffer that outlives its transaction.
const keptBytes = 1 << 20

// follow applies the stream until the connection fails.
func (c *connection) follow() error {
	asked, done, ackErr := make(chan struct{}, 1), make(chan struct{}), make(chan error, 1)
	go func() {
		err := c.acknowledge(asked, done)
		c.conn.Close()
		ackErr <- err
	}()
	err := newApplier(c, asked).run()
	close(done)
	c.conn.Close()
	if cause := <-ackErr; errors.Is(cause, errCannotStore) && !errors.Is(err, errCannotApply) {
		return cause
	}
	return err
}

var errCannotStore = errors.New("cannot store more of the primary's stream")

// acknowledge tells the primary how much is applied and stored, and how much of
// that is synced: each second, and when asked.
func (c *connection) acknowledge(asked, done <-chan struct{}) error {
	n, ticker := c.node, time.NewTicker(time.Second)
	defer ticker.Stop()
	// unsynced is the oldest offset that was acknowledged but not yet as synced.
	var unsynced struct{ offset, mark int64 }
	synced := int64(-1)
	for first := true; ; first = false {
		n.mu.Lock()
		offset := n.backlog.end
		n.mu.Unlock()
		mark, err := n.host.Flush()
		if err != nil {
			return fmt.Errorf("%w: %w", errCannotStore, err)
		}
		if !first && n.host.Synced(unsynced.mark) {
			synced = unsynced.offset
		}
		if n.host.Synced(mark) {
			synced = offset
		}
		if first || synced >= unsynced.offset {
			unsynced.offset, unsynced.mark = offset, mark
		}
		if _, err := c.conn.Write(encode("REPLCONF", "ACK", strconv.FormatInt(offset, 10), "FACK", strconv.FormatInt(synced, 10))); err != nil {
			return err
		}
		select {
		case <-asked:
		case <-ticker.C:
		case <-done:
			return nil
		}
	}
}

// applier cuts the stream into transactions.
type applier struct {
	*connection
	asked     chan<- struct{}
	apply     Apply
	db        int
	committed func(db int)

	// raw is the bytes since the last transaction. They join the backlog with the next.
	raw     []byte
	inMulti bool
	// commands are those of the open MULTI. They point into words, and those into text.
	commands [][][]byte
	words    [][]byte
	text     []byte
}

func newApplier(c *connection, asked chan<- struct{}) *applier {
	a, n := &applier{connection: c, asked: asked, apply: c.node.host.NewApplier()}, c.node
	a.committed = func(db int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.write(a.raw)
		n.db, a.db = db, db
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	a.db = n.db
	return a
}

func (a *applier) run() error {
	var reader resp.Reader // It has no limits: the primary has accepted these commands.
	for {
		unread := reader.Buffered()
		args, err := reader.Next()
		if err != nil {
			return fmt.Errorf("%w: %w", errCannotApply, err)
		}
		a.raw = append(a.raw, unread[:len(unread)-len(reader.Buffered())]...)
		if args != nil {
			err = a.take(args)
		} else {
			err = a.fill(&reader)
		}
		if err != nil {
			return cmp.Or(a.ctx.Err(), err)
		}
	}
}

func (a *applier) fill(reader *resp.Reader) error {
	if err := a.node.host.Storable(); err != nil {
		return fmt.Errorf("%w: %w", errCannotStore, err)
	}
	if err := reader.Fill(a.in); err != nil {
		return err
	}
	a.node.mu.Lock()
	defer a.node.mu.Unlock()
	a.lastHeard = time.Now()
	return nil
}

// take handles the commands that are part of the protocol or mean nothing here, and gathers the others.
func (a *applier) take(args [][]byte) error {
	wantsAck := false
	switch name := args[0]; {
	case is(name, "multi") && !a.inMulti:
		a.inMulti = true
	case is(name, "exec") && a.inMulti:
		a.inMulti = false
	case is(name, "ping"):
		if ceiling, ok := ceilingIn(args); ok {
			a.node.host.RaiseIDs(ceiling)
		}
	case is(name, "replconf"):
		wantsAck = len(args) > 1 && is(args[1], "getack")
	case is(name, "xcfgset"), is(name, "xidmprecord"), is(name, "pfdebug"):
		// These change only what Moonbase does not keep: a stream's producers, or an encoding.
	case a.inMulti:
		a.commands = append(a.commands, a.keep(args))
	default:
		a.commands = append(a.commands, args)
	}
	if a.inMulti {
		return nil
	}
	if err := a.apply(a.ctx, a.commands, a.db, a.committed); err != nil {
		return fmt.Errorf("%w: %w", errCannotApply, err)
	}
	if cap(a.raw) > keptBytes {
		a.raw, a.commands, a.words, a.text = nil, nil, nil, nil
	}
	a.raw, a.commands, a.words, a.text = a.raw[:0], a.commands[:0], a.words[:0], a.text[:0]
	if wantsAck {
		select {
		case a.asked <- struct{}{}:
		default: // The answer to an earlier request has yet to leave, and will cover this one.
		}
	}
	return nil
}

// keep copies args. A buffer that grows leaves earlier copies where they were.
func (a *applier) keep(args [][]byte) [][]byte {
	for _, arg := range args {
		a.text = append(a.text, arg...)
		end := len(a.text)
		a.words = append(a.words, a.text[end-len(arg):end:end])
	}
	end := len(a.words)
	return a.words[end-len(args) : end : end]
}
