package server

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"time"

	"moonbase/persistence/vfs"
	"moonbase/server/admin"
	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/command/hashes"
	"moonbase/server/command/keys"
	"moonbase/server/command/lists"
	"moonbase/server/command/sets"
	"moonbase/server/command/streams"
	"moonbase/server/command/strings"
	"moonbase/server/command/zsets"
	"moonbase/server/engine"
	"moonbase/server/storage"
	"moonbase/server/timers"
)

// Core is a server without its sockets.
type Core struct {
	Engine  *engine.Engine
	storage *storage.Storage
	admin   *admin.Admin
	timers  *timers.Scheduler
}

// commands lists every built-in command.
func commands(a *admin.Admin) []*command.Spec {
	return slices.Concat(
		strings.Commands(), keys.Commands(), hashes.Commands(), lists.Commands(), sets.Commands(), zsets.Commands(),
		streams.Commands(), engine.Commands(), a.Commands(),
	)
}

// Builtins describes each built-in command and subcommand, in order of name. These rows cannot run.
func Builtins() []*command.Spec {
	return slices.Collect(command.NewTable(commands(new(admin.Admin))).All())
}

// NewCore loads the modules and the users. Until Load has returned, most commands answer LOADING.
func NewCore(options Options) (_ *Core, err error) {
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	c := &Core{storage: storage.New(options.Config, options.Log, cmp.Or[vfs.FS](options.FS, vfs.OS{}), options.Dial)}
	c.admin = admin.New(c.storage)
	engineOptions := engine.Options{Config: options.Config, Clock: options.Clock, Log: options.Log, Stepped: options.Stepped}
	if err := c.storage.Configure(&engineOptions); err != nil {
		return nil, err
	}
	engineOptions.Commands = commands(c.admin)
	if c.Engine, err = engine.New(engineOptions); err != nil {
		return nil, err
	}
	if err := c.admin.Attach(c.Engine); err != nil {
		return nil, errors.Join(err, c.Engine.Close())
	}
	return c, nil
}

// Load reads the stored data and starts the background work. After an error, c needs no Close.
func (c *Core) Load() error {
	if err := c.storage.Load(c.Engine); err != nil {
		return errors.Join(err, c.Engine.Modules.Close())
	}
	if err := c.admin.CheckModuleNames(); err != nil {
		c.Engine.SaveAtClose(false)
		return errors.Join(err, c.Close())
	}
	c.admin.Start()
	c.Engine.Start()
	c.timers = timers.Start(c.Engine)
	return nil
}

// OpenCore is NewCore and then Load.
func OpenCore(options Options) (*Core, error) {
	c, err := NewCore(options)
	if err == nil {
		err = c.Load()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Advance moves the clock of a Core that is Stepped. Triggers of expiry and timers run in the
// order of their times, each with the clock at its time.
func (c *Core) Advance(manual *clock.Manual, d time.Duration) {
	end := manual.Now().Add(d)
	for c.Engine.Step(); !manual.Now().Equal(end); c.Engine.Step() {
		now, next := manual.Now(), end
		if jobs, _ := c.Engine.Jobs(); len(jobs) > 0 {
			for _, due := range []time.Time{time.UnixMilli(c.Engine.Keyspace.NextExpiry() + 1), c.timers.Next()} {
				if due.After(now) && due.Before(next) {
					next = due
				}
			}
		}
		manual.Advance(next.Sub(now))
		select {
		case <-c.Engine.Stopped():
			return
		default:
		}
	}
}

// Close stops the engine and closes the files. Every session must be closed.
func (c *Core) Close() error { return errors.Join(c.Engine.Close(), c.storage.Close()) }
