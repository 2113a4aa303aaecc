package replication

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"moonbase/persistence/rdb"
	"moonbase/server/config"
)

// Redis drops its data before it reads a snapshot's version, and does not say in
// its handshake which it reads. So a snapshot is sent only if it is of a version
// that the replica is known to read.

// Snapshot is an RDB file for a replica.
type Snapshot struct {
	io.ReadCloser
	Size    int64
	Version rdb.Version
}

// export takes a snapshot that the replica can load, or fails with rdb.ErrTooNew.
func (r *replica) export(cut func() (db int)) (Snapshot, error) {
	switch {
	case r.moonbase:
		return r.exportFor(0, cut)
	case r.valkey != 0:
		return r.exportFor(r.valkey, cut)
	case r.Port == 0: // A tool such as redis-cli, which has no data to lose.
		return r.exportFor(0, cut)
	}
	snapshot, err := r.exportFor(rdb.Redis88, cut)
	if err != nil || cmp.Or(r.atLeast, rdb.Redis62).Reads(snapshot.Version) {
		return snapshot, err
	}
	target, err := r.findTarget()
	if target != 0 && target.Reads(snapshot.Version) {
		return snapshot, nil
	}
	snapshot.Close()
	if target == 0 {
		return Snapshot{}, fmt.Errorf("%w than some replicas read, and this one could not be asked (see repl-assume-rdb-version): %w", rdb.ErrTooNew, err)
	}
	return r.exportFor(target, cut)
}

func (r *replica) exportFor(target rdb.Target, cut func() (db int)) (Snapshot, error) {
	snapshot, err := r.node.host.Export(r.ctx, target, cut)
	if err == nil && !target.Reads(snapshot.Version) {
		snapshot.Close()
		err = rdb.ErrTooNew
	}
	if errors.Is(err, rdb.ErrTooNew) {
		err = fmt.Errorf("%w than this replica reads", err)
	}
	return snapshot, err
}

// firstCommands names a command that came with each version of the format.
var firstCommands = []struct {
	name   string
	target rdb.Target
}{{"XNACK", rdb.Redis88}, {"HEXPIRE", rdb.Redis74}, {"WAITAOF", rdb.Redis72}, {"FCALL", rdb.Redis70}, {"COPY", rdb.Redis62}}

const askTimeout = 3 * time.Second

// findTarget is askTarget, but gives repl-assume-rdb-version with an error.
func (r *replica) findTarget() (rdb.Target, error) {
	target, err := r.askTarget()
	if err != nil {
		target = rdb.Target(config.ReplAssumeRDBVersion.In(r.node.config))
	}
	return target, err
}

// askTarget connects to the replica, and finds the newest of firstCommands that it
// knows. They are sent without arguments, so none runs. Unlike INFO, this needs no
// password: Redis checks a command's name and arity first.
func (r *replica) askTarget() (rdb.Target, error) {
	ctx, cancel := context.WithTimeout(r.ctx, askTimeout)
	defer cancel()
	conn, err := r.node.host.Dial(ctx, r.address())
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c := client{conn, bufio.NewReader(conn)}
	for _, command := range firstCommands {
		switch reply, err := c.ask(command.name); {
		case err != nil:
			return 0, err
		case strings.HasPrefix(reply, "-ERR wrong number of arguments"):
			return command.target, nil
		case !strings.HasPrefix(reply, "-ERR unknown command"):
			return 0, fmt.Errorf("it answered %.100q", reply)
		}
	}
	return 0, errors.New("it is older than Redis 6.2")
}

// A replica that is refused asks again each second. So the refusal is held back,
// until the snapshots that it cost are only one part in refusalDelayFactor of the time.
const refusalDelayFactor = 10

func (r *replica) sendSnapshot(dst io.Writer) error {
	var status string
	began, stop := time.Now(), keepAlive(dst)
	snapshot, err := r.export(func() (db int) {
		status, db = r.cut()
		return db
	})
	if errors.Is(err, rdb.ErrTooNew) {
		r.node.log.Error("refusing a replica, which keeps its own data", "replica", r.address(), "cause", err)
		select {
		case <-time.After(min(refusalDelayFactor*time.Since(began), maxSnapshotDelay)):
		case <-r.ctx.Done():
		}
		stop()
		_, _ = fmt.Fprintf(dst, "-NOMASTERLINK %s\r\n", strings.Join(strings.Fields(err.Error()), " ")) // It is dropped anyway.
		return err
	}
	stop()
	if err != nil {
		return fmt.Errorf("cannot take a snapshot for it: %w", err)
	}
	defer snapshot.Close()

	r.setState(gettingSnapshot)
	if _, err := fmt.Fprintf(dst, "%s$%d\r\n", status, snapshot.Size); err != nil {
		return err
	}
	if _, err := io.CopyBuffer(dst, snapshot, make([]byte, transferBuffer)); err != nil {
		return err
	}
	if r.SnapshotOnly {
		return errServed
	}
	r.setState(online)
	return nil
}
