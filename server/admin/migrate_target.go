package admin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"moonbase/datatypes/resp"
)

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

// isLinkError tells a failure of the connection from a refusal by the target.
func isLinkError(err error) bool {
	return errors.Is(err, errMigrateRead) || errors.Is(err, errMigrateWrite)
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

// receive returns nil if the next reply is OK, or the integer that DEL gives.
func (t *migrateTarget) receive() error {
	if err := t.flush(); err != nil {
		return err
	}
	_ = t.conn.SetReadDeadline(time.Now().Add(t.timeout))
	line, err := t.replies.ReadSlice('\n')
	switch line = bytes.TrimSpace(line); {
	case err == nil && (string(line) == "+OK" || bytes.HasPrefix(line, []byte(":"))):
		return nil
	case err == nil && bytes.HasPrefix(line, []byte("-")):
		return fmt.Errorf("ERR Target instance replied with error: %s", line[1:])
	}
	return errMigrateRead
}
