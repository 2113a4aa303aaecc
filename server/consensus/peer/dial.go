package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/datatypes/resp"
)

// Dialer connects to other nodes. Its functions are called at each use, so their
// answers may change.
type Dialer struct {
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Credentials returns what to log in with. Without a password, nothing is sent.
	Credentials func() (user, password string)
	// Timeout is the election timeout, which all other times follow.
	Timeout func() time.Duration
	Now     func() Time
}

// Refusal is an error reply.
type Refusal struct {
	// Code is the first word of the reply, and Reason the rest.
	Code, Reason string
}

func (r *Refusal) Error() string { return r.Code + " " + r.Reason }

// silence is how long a connection may show no sign of life.
func (d *Dialer) silence() time.Duration { return 4 * d.Timeout() }

// Call sends one command on a new connection, and returns its status reply.
func (d *Dialer) Call(ctx context.Context, address string, words ...string) (string, error) {
	conn, reply, err := d.open(ctx, address, words, max(d.silence(), 5*time.Second))
	if err == nil {
		conn.Close()
	}
	return reply, err
}

func (d *Dialer) open(ctx context.Context, address string, words []string, timeout time.Duration) (_ net.Conn, reply string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := d.Dial(ctx, address)
	if err != nil {
		return nil, "", err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if user, password := d.Credentials(); password != "" {
		_, err = exchange(conn, []string{"AUTH", user, password})
	}
	if err == nil {
		reply, err = exchange(conn, words)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, "", err
	}
	return conn, reply, nil
}

// exchange reads no further than the reply's line.
func exchange(conn io.ReadWriter, words []string) (string, error) {
	const maxReply = 4 << 10
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	if _, err := conn.Write(resp.AppendCommand(nil, args...)); err != nil {
		return "", err
	}
	line := make([]byte, maxReply)
	for n := range line {
		if _, err := io.ReadFull(conn, line[n:n+1]); err != nil {
			return "", err
		}
		if line[n] == '\n' {
			line = line[:n]
			break
		}
	}
	text := strings.TrimSuffix(string(line), "\r")
	if status, ok := strings.CutPrefix(text, "+"); ok {
		return status, nil
	}
	if failure, ok := strings.CutPrefix(text, "-"); ok {
		code, reason, _ := strings.Cut(failure, " ")
		return "", &Refusal{code, reason}
	}
	return "", fmt.Errorf("unexpected reply %.40q", text)
}

// The bytes that a receiver sends.
const (
	signAlive  = '.'
	signStored = '!'
)

// watch closes conn when its receiver falls silent. It returns nil once that has
// stored a file.
func (d *Dialer) watch(conn net.Conn) error {
	defer conn.Close()
	for sign := []byte{signAlive}; sign[0] != signStored; {
		_ = conn.SetReadDeadline(time.Now().Add(d.silence())) // The read fails if conn is closed.
		if _, err := io.ReadFull(conn, sign); err != nil {
			return err
		}
	}
	return nil
}

// Open returns a connection that starts with hello, for the caller's own protocol.
func (d *Dialer) Open(ctx context.Context, address string, hello []string) (net.Conn, error) {
	conn, _, err := d.open(ctx, address, hello, d.silence())
	return conn, err
}

// OpenStream returns a connection that starts with hello, to write to. It is closed when its receiver falls silent.
func (d *Dialer) OpenStream(ctx context.Context, address string, hello []string) (net.Conn, error) {
	conn, _, err := d.open(ctx, address, hello, d.silence())
	if err == nil {
		go d.watch(conn) //nolint:errcheck // The next write fails.
	}
	return conn, err
}

// Pipe sends hello and each command of setup, which must get status replies. It then sends
// requests, hangs up, and copies the replies to those.
func (d *Dialer) Pipe(ctx context.Context, address string, hello []string, setup [][]string, requests []byte, replies io.Writer) error {
	conn, _, err := d.open(ctx, address, hello, d.silence())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for _, words := range setup {
		if _, err := exchange(conn, words); err != nil {
			return err
		}
	}
	half, ok := conn.(interface{ CloseWrite() error })
	if !ok {
		return errors.ErrUnsupported
	}
	if _, err := conn.Write(requests); err != nil {
		return err
	}
	if err := half.CloseWrite(); err != nil {
		return err
	}
	_, err = io.Copy(replies, conn)
	return err
}

// SendFile sends m and then a file, on a connection of their own that starts with
// hello. It returns once the receiver has called Stored.
func (d *Dialer) SendFile(ctx context.Context, address string, hello []string, m *pb.Message, file io.Reader) error {
	conn, _, err := d.open(ctx, address, hello, d.silence())
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	stored := make(chan error, 1)
	go func() { stored <- d.watch(conn) }()
	if _, err = conn.Write(AppendMessage(nil, m, d.Now())); err == nil {
		err = writeFile(conn, file)
	}
	if err != nil {
		conn.Close()
	}
	return errors.Join(err, <-stored)
}

// KeepAlive sends signs of life to the caller of conn, until ctx ends or conn fails.
// It then closes conn.
func (d *Dialer) KeepAlive(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	for {
		_ = conn.SetWriteDeadline(time.Now().Add(d.silence())) // The write fails if conn is closed.
		if _, err := conn.Write([]byte{signAlive}); err != nil {
			return
		}
		select {
		case <-time.After(d.Timeout() / 2):
		case <-ctx.Done():
			return
		}
	}
}

// Stored tells the caller of conn that its file has arrived.
func Stored(conn net.Conn) error {
	_, err := conn.Write([]byte{signStored})
	return err
}
