package moduletest

import (
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/engine"
)

// epoch is where every test's clock starts.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// sandbox is one test's engine.
type sandbox struct {
	core  *server.Core
	clock *clock.Manual
	log   moduleLog
	// dir stays empty unless a test asks for a save. It keeps real data out of reach.
	dir     string
	clients []*client
}

func openSandbox(modulesDir string) (*sandbox, error) {
	dir, err := os.MkdirTemp("", "moonbase-test")
	if err != nil {
		return nil, err
	}
	b := &sandbox{clock: clock.NewManual(epoch), dir: dir, log: newModuleLog()}
	cfg := config.New()
	err = errors.Join(cfg.Set("dir", dir), cfg.Set("appendonly", "no"), cfg.Set("save", ""), cfg.Set("modules-dir", modulesDir))
	if err == nil {
		log := slog.New(b.log)
		b.core, err = server.OpenCore(server.Options{Config: cfg, Clock: b.clock, Stepped: true, Log: log})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	b.core.Advance(b.clock, 0)
	b.connect()
	return b, nil
}

func (b *sandbox) close() error {
	for _, c := range b.clients {
		c.endWait()
		c.session.Close()
	}
	return errors.Join(b.core.Close(), os.RemoveAll(b.dir))
}

func (b *sandbox) connect() *client {
	c := new(client)
	c.session = b.core.Engine.NewSession(c)
	b.clients = append(b.clients, c)
	return c
}

// client is a connection with no socket.
type client struct {
	session *engine.Session
	woken   atomic.Bool
}

func (c *client) send(request [][]byte) {
	c.woken.Store(false)
	c.session.Out.Truncate(0)
	c.session.Execute(request)
	if wait := c.session.Blocked(); wait != nil {
		wait.Start()
	}
}

func (c *client) blocked() bool { return c.session.Blocked() != nil && !c.woken.Load() }

// endWait returns the last request's reply, which is a timeout's if it is still blocked.
func (c *client) endWait() []byte {
	if wait := c.session.Blocked(); wait != nil {
		wait.End()
		c.session.Resume()
	}
	return c.session.Out.Buf
}

// Wake and the methods below implement engine.Conn.
func (c *client) Wake() { c.woken.Store(true) }

func (*client) Addresses() (remote, local string) { return "test:0", "test:0" }
func (*client) Descriptor() int                   { return -1 }
func (*client) Traffic() engine.Traffic           { return engine.Traffic{} }
func (*client) Backlog() engine.Backlog           { return engine.Backlog{} }
func (*client) Push([]byte, int64)                {}
func (*client) CollectPushes()                    {}
func (*client) DetachFromLoop()                   {}
func (*client) HoldPushes()                       {}
func (*client) Gone() bool                        { return false }
func (*client) Kill()                             {}
func (*client) Dismiss()                          {}
