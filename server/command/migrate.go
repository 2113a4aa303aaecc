package command

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
)

func init() {
	register("generic", &Command{Name: "migrate", Arity: -6, Flags: Write, Categories: "dangerous", Since: "2.6.0",
		Keys:    keys(KeySpec{Flags: RW | Access | Delete, First: 3, Last: 3, Step: 1, Find: findMigrateKeys}),
		Syntax:  "host port key destination-db timeout [COPY] [REPLACE] [AUTH password|AUTH2 username password] [KEYS key [key ...]]",
		Summary: "Moves keys to another server.", Run: migrateCommand})
}

type migrateOptions struct {
	copy, replace bool
	credentials   [][]byte
	// The keys are the arguments from firstKey up to endKey.
	firstKey, endKey int
}

func parseMigrateOptions(args [][]byte) (migrateOptions, error) {
	o := migrateOptions{firstKey: 3, endKey: 4}
	for i := 6; i < len(args); i++ {
		switch rest := args[i+1:]; {
		case is(args[i], "copy"):
			o.copy = true
		case is(args[i], "replace"):
			o.replace = true
		case is(args[i], "auth") && len(rest) >= 1:
			o.credentials, i = rest[:1], i+1
		case is(args[i], "auth2") && len(rest) >= 2:
			o.credentials, i = rest[:2], i+2
		case !is(args[i], "keys"):
			return o, errSyntax
		case len(args[3]) > 0:
			return o, errors.New("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		default:
			o.firstKey, o.endKey = i+1, len(args)
			return o, nil
		}
	}
	return o, nil
}

func findMigrateKeys(indexes []int, args [][]byte) []int {
	o, _ := parseMigrateOptions(args)
	for i := o.firstKey; i < o.endKey; i++ {
		indexes = append(indexes, i)
	}
	return indexes
}

// migrateCommand keeps its keys locked while it talks to the target, so each is
// in one place at a time. Other keys are served meanwhile.
func migrateCommand(c *Call) error {
	options, err := parseMigrateOptions(c.args)
	if err != nil {
		return err
	}
	ms, err := parseInt(c.args[5])
	if err != nil {
		return err
	}
	if _, err := parseInt(c.args[4]); err != nil {
		return err
	}
	if c.tx.Replaying {
		return errNotInLog
	}
	if c.tx.UndoEnabled() { // The transaction could be run again, but the target cannot forget.
		if err := c.tx.ExtendAll(); err != nil {
			return err
		}
	}
	found := slices.DeleteFunc(slices.Clone(c.args[options.firstKey:options.endKey]), func(key []byte) bool {
		return !c.db.Lookup(key).Exists()
	})
	if len(found) == 0 {
		c.reply.Status("NOKEY")
		return nil
	}
	if ms <= 0 {
		ms = 1000
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func(stopped <-chan struct{}) {
		select {
		case <-stopped:
			cancel()
		case <-ctx.Done():
		}
	}(c.engine.Stopped())
	target, err := dialMigrateTarget(ctx, net.JoinHostPort(string(c.args[1]), string(c.args[2])), milliseconds(ms))
	if err == nil && options.credentials != nil {
		err = target.do(append([][]byte{[]byte("AUTH")}, options.credentials...)...)
	}
	if err == nil {
		err = target.do([]byte("SELECT"), c.args[4])
	}
	if err == nil {
		err = c.transferKeys(target, found, options)
	}
	if err != nil {
		return err
	}
	return c.replyOK()
}

// transferKeys deletes each key that the target has taken, even if others fail.
func (c *Call) transferKeys(target *migrateTarget, found [][]byte, options migrateOptions) (refusal error) {
	for _, key := range found {
		it := c.db.Peek(key)
		var ttl int64
		if it.Deadline() != keyspace.NoDeadline {
			ttl = max(it.Deadline()-c.tx.Now(), 1)
		}
		request := [][]byte{[]byte("RESTORE"), key, decimal(ttl), c.dumpValue(it.Type(), it.Value())}
		if options.replace {
			request = append(request, []byte("REPLACE"))
		}
		if err := target.send(request...); err != nil {
			return err
		}
	}
	for _, key := range found {
		switch err := target.receive(); {
		case err == nil && !options.copy:
			c.deleteAsDel(key)
		case errors.Is(err, errMigrateRead), errors.Is(err, errMigrateWrite):
			return err
		case refusal == nil:
			refusal = err
		}
	}
	return refusal
}

var (
	errMigrateWrite = errors.New("IOERR error or timeout writing to target instance")
	errMigrateRead  = errors.New("IOERR error or timeout reading to target instance")
)

// migrateTarget is a connection that never waits longer than timeout for progress.
type migrateTarget struct {
	conn    net.Conn
	replies *bufio.Reader
	unsent  []byte
	timeout time.Duration
}

// migrateChunk is how much is sent at a time.
const migrateChunk = 64 << 10

// dialMigrateTarget returns a connection that closes when ctx ends.
func dialMigrateTarget(ctx context.Context, address string, timeout time.Duration) (*migrateTarget, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, errors.New("IOERR error or timeout connecting to the client")
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &migrateTarget{conn: conn, replies: bufio.NewReader(conn), timeout: timeout}, nil
}

func (t *migrateTarget) do(args ...[]byte) error {
	if err := t.send(args...); err != nil {
		return err
	}
	return t.receive()
}

func (t *migrateTarget) send(args ...[]byte) error {
	if t.unsent = resp.AppendCommand(t.unsent, args...); len(t.unsent) < migrateChunk {
		return nil
	}
	return t.flush()
}

func (t *migrateTarget) flush() error {
	for chunk := range slices.Chunk(t.unsent, migrateChunk) {
		_ = t.conn.SetWriteDeadline(time.Now().Add(t.timeout)) // Write reports a closed connection.
		if _, err := t.conn.Write(chunk); err != nil {
			return errMigrateWrite
		}
	}
	t.unsent = t.unsent[:0]
	return nil
}

// receive returns nil if the next reply is OK.
func (t *migrateTarget) receive() error {
	if err := t.flush(); err != nil {
		return err
	}
	_ = t.conn.SetReadDeadline(time.Now().Add(t.timeout))
	line, err := t.replies.ReadSlice('\n')
	switch line = bytes.TrimSpace(line); {
	case err == nil && string(line) == "+OK":
		return nil
	case err == nil && bytes.HasPrefix(line, []byte("-")):
		return fmt.Errorf("ERR Target instance replied with error: %s", line[1:])
	}
	return errMigrateRead
}
