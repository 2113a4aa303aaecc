package replication

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/persistence/journal"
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
	err := newStreamReader(c, asked).run()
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
		offset, modulesDiffer := n.backlog.end, c.modulesDiffer()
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
		ack := []string{"REPLCONF", "ACK", strconv.FormatInt(offset, 10), "FACK", strconv.FormatInt(synced, 10)}
		if modulesDiffer {
			ack = append(ack, differOption, "1")
		}
		if _, err := c.conn.Write(encode(ack...)); err != nil {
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

// streamReader cuts the stream into transactions.
type streamReader struct {
	*connection
	asked     chan<- struct{}
	applier   journal.Applier
	db        int
	committed func(db int)

	// raw is the bytes since the last transaction. They join the backlog with the next.
	raw      []byte
	features journal.Features // Those that raw uses.
	decoder  journal.Decoder
}

func newStreamReader(c *connection, asked chan<- struct{}) *streamReader {
	r, n := &streamReader{connection: c, asked: asked, applier: c.node.host.NewApplier()}, c.node
	r.committed = func(db int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.write(r.raw)
		n.noteFeatures(r.features)
		n.encoder.DB, r.db = db, db
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r.db = n.encoder.DB
	return r
}

func (r *streamReader) run() error {
	var reader resp.Reader // It has no limits: the primary has accepted these commands.
	for {
		unread := reader.Buffered()
		args, err := reader.Next()
		if err != nil {
			return fmt.Errorf("%w: %w", errCannotApply, err)
		}
		r.raw = append(r.raw, unread[:len(unread)-len(reader.Buffered())]...)
		if args != nil {
			err = r.take(args)
		} else {
			err = r.fill(&reader)
		}
		if err != nil {
			return cmp.Or(r.ctx.Err(), err)
		}
	}
}

func (r *streamReader) fill(reader *resp.Reader) error {
	if err := r.node.host.Storable(); err != nil {
		return fmt.Errorf("%w: %w", errCannotStore, err)
	}
	if err := reader.Fill(r.in); err != nil {
		return err
	}
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.lastHeard = time.Now()
	return nil
}

// take handles the commands that are part of the protocol or mean nothing here, and gathers the others.
func (r *streamReader) take(args [][]byte) error {
	wantsAck := false
	switch name := args[0]; {
	case equalFold(name, "ping"):
		if ceiling, ok := ceilingIn(args); ok {
			r.node.host.RaiseIDs(ceiling)
		} else if _, ok := journal.ModulesIn(args); ok {
			r.decoder.Add(args)
		}
		wantsAck = r.takeDigest(args)
	case equalFold(name, "replconf"):
		wantsAck = len(args) > 1 && equalFold(args[1], "getack")
	case equalFold(name, "xcfgset"), equalFold(name, "xidmprecord"), equalFold(name, "pfdebug"):
		// These change only what Moonbase does not keep: a stream's producers, or an encoding.
	default:
		r.decoder.Add(args)
		r.features |= journal.FeatureOf(name)
	}
	if r.decoder.InTransaction() {
		return nil
	}
	if _, err := r.applier.Apply(r.ctx, r.decoder.Take(), r.db, r.committed); err != nil {
		return fmt.Errorf("%w: %w", errCannotApply, err)
	}
	if r.raw, r.features = r.raw[:0], 0; cap(r.raw) > keptBytes {
		r.raw = nil
	}
	if wantsAck {
		select {
		case r.asked <- struct{}{}:
		default: // The answer to an earlier request has yet to leave, and will cover this one.
		}
	}
	return nil
}
