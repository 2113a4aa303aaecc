package replication

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"moonbase/datatypes/number"
	"moonbase/datatypes/resp"
)

// This file has the two goroutines of a replica's connection: one sends, and one reads acknowledgements.

// send writes the greeting or else a snapshot, and then the stream.
func (r *replica) send(dst io.Writer, greeting string) (err error) {
	if greeting != "" {
		_, err = io.WriteString(dst, greeting)
	} else {
		err = r.sendSnapshot(dst)
	}
	for err == nil {
		data, offset := r.next()
		if data == nil {
			return nil
		}
		if !r.canApplyFrom(offset) {
			return errTooOld
		}
		// A replica's clients see nothing that this server's could not. While the
		// disk fails, the replicas are all the more needed.
		_, _ = r.node.host.Flush()
		_, err = dst.Write(data)
	}
	return err
}

// next waits for more of the stream, and says where that starts. It returns nil once the replica is dropped.
func (r *replica) next() (_ []byte, offset int64) {
	n := r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	for !r.dropped {
		if data := r.cursor.read(); len(data) > 0 {
			return data, r.cursor.offset - int64(len(data))
		}
		n.grown.Wait()
		// Clients that are ready to run add their writes first, to share one system call.
		n.mu.Unlock()
		runtime.Gosched()
		n.mu.Lock()
	}
	return nil, 0
}

// cut puts the replica at the end of the stream. It is called under every lock, at the moment of
// the replica's snapshot, and returns the +FULLRESYNC line and the selected database.
func (r *replica) cut() (status string, db int) {
	n := r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if !r.dropped && !r.SnapshotOnly {
		if !n.backlog.on() {
			n.backlog.start(n.backlog.end)
			n.updateFlags()
		}
		r.cursor = cursor{n.backlog.tail, n.backlog.end}
		n.encoder.Selected, n.idCeiling = false, 0
		defer n.announceModules(true)
	}
	if r.Legacy {
		return "", n.encoder.DB
	}
	return fmt.Sprintf("+FULLRESYNC %s %d\r\n", n.id, n.backlog.end), n.encoder.DB
}

func (r *replica) setState(state string) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.state, r.lastHeard = state, time.Now()
	r.node.updateFlags()
}

// keepAlive sends an empty line each second, as the protocol allows while one end
// is busy with a snapshot. Nothing is sent once stop has returned.
func keepAlive(dst io.Writer) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-time.After(time.Second):
				_, _ = io.WriteString(dst, "\n") // The next real write fails too.
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}

// readAcks takes in acknowledgements, and passes over anything else.
func (r *replica) readAcks(conn net.Conn, heard func()) error {
	const longestRequest = 64 << 10
	reader := resp.Reader{Limits: resp.Limits{Request: longestRequest}}
	for differ := false; ; {
		err := reader.Fill(conn)
		if errors.Is(err, os.ErrDeadlineExceeded) { // A shutdown wakes every client, but replicas go last.
			err = conn.SetReadDeadline(time.Time{})
		}
		if err != nil {
			return err
		}
		applied, synced := int64(-1), int64(-1)
		for {
			args, err := reader.Next()
			if err != nil {
				return err
			}
			if args == nil {
				break
			}
			if equalFold(args[0], "replconf") {
				applied, synced = max(applied, option(args, "ack")), max(synced, option(args, "fack"))
				differ = option(args, differOption) == 1
			}
		}
		r.acknowledge(applied, synced, differ)
		heard()
	}
}

// option returns the number that follows name in a REPLCONF, or -1.
func option(args [][]byte, name string) int64 {
	for i := 1; i+1 < len(args); i += 2 {
		if n, ok := number.ParseInt(args[i+1]); ok && equalFold(args[i], name) {
			return n
		}
	}
	return -1
}

func (r *replica) acknowledge(applied, synced int64, modulesDiffer bool) {
	n := r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	r.modulesDiffer = modulesDiffer
	r.applied, r.synced, r.lastHeard = max(r.applied, applied), max(r.synced, synced), time.Now()
	n.updateFlags()
	n.releaseWaiters()
}
