package command

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/config"
)

func init() {
	// As in Redis, this is one row: its first argument is no subcommand to ACL rules or to COMMAND.
	register("server", &Command{Name: "debug", Arity: -2, Flags: Admin | NoScript | Loading | Stale | Walks, Since: "1.0.0",
		Syntax:  "<OBJECT key|SLEEP seconds|RELOAD [NOSAVE]|HELP>",
		Summary: "Describes a value, stalls the server, or saves and loads the snapshot. It needs `enable-debug-command`.", Run: debugCommand})
}

var errDebugDisabled = errors.New(`ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", ` +
	"you can run it from a local connection, otherwise you need to set this option in the configuration file, and then restart the server.")

var debugHelp = []string{
	"DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
	"OBJECT key", "    Describes how a value is stored.",
	"RELOAD [NOSAVE]", "    Saves the snapshot, and replaces the data with what it holds.",
	"SLEEP seconds", "    Makes every client wait. The time may have decimals.",
	"HELP", "    Lists the subcommands.",
}

func debugCommand(c *Call) error {
	switch what := c.args[1]; {
	case !c.mayDebug():
		return errDebugDisabled
	case is(what, "object") && len(c.args) == 3:
		return debugObject(c)
	case is(what, "sleep") && len(c.args) == 3:
		return debugSleep(c)
	case is(what, "reload"):
		return debugReload(c)
	case !is(what, "help") || len(c.args) > 2:
		return errSubcommandSyntax(c.args)
	}
	c.reply.Array(len(debugHelp))
	for _, line := range debugHelp {
		c.reply.Status(line)
	}
	return nil
}

func (c *Call) mayDebug() bool {
	mode := config.EnableDebugCommand.In(c.engine.config)
	if mode != "local" || c.conn == nil {
		return mode != "no"
	}
	remote, _ := c.conn.Addresses()
	address, err := netip.ParseAddrPort(remote)
	return err != nil || address.Addr().IsLoopback() // A Unix socket has no such address.
}

func debugObject(c *Call) error {
	if !c.tx.HoldsAll() {
		c.tx.Want(c.args[2])
		if err := c.tx.Lock(); err != nil {
			return err
		}
	}
	it := c.db.Peek(c.args[2])
	if !it.Exists() {
		return errors.New("ERR no such key")
	}
	const dumpOverhead, lruClock = 1 + 2 + 8, 1<<24 - 1 // A payload has a type, a version and a checksum.
	idle := int64(c.db.Idle(it) / time.Second)
	c.withDump(it.Type(), it.Value(), func(payload []byte) {
		c.reply.Status(fmt.Sprintf("Value at:0x0 refcount:1 encoding:%s serializedlength:%d lru:%d lru_seconds_idle:%d",
			encodingOf(it.Type(), it.Value()), len(payload)-dumpOverhead, (c.tx.Now()/1000-idle)&lruClock, idle))
	})
	return nil
}

// debugSleep pauses the clients besides locking every key, so that not even PING is answered.
func debugSleep(c *Call) error {
	seconds, err := strconv.ParseFloat(string(c.args[2]), 64)
	if err != nil || !(seconds > 0) { // Redis takes these as zero.
		return c.replyOK()
	}
	if !c.tx.HoldsAll() {
		c.tx.WantAll()
		if err := c.tx.Lock(); err != nil {
			return err
		}
	}
	e, ms, awake := c.engine, int64(math.Ceil(1000*min(seconds, math.MaxInt32))), make(chan struct{})
	defer e.clock.AfterFunc(milliseconds(ms), func() { close(awake) })()
	e.beginPause(pauseAll, c.tx.Now(), ms)
	c.tx.Stalled()
	select {
	case <-awake:
	case <-e.Stopped():
	}
	return c.replyOK()
}

func debugReload(c *Call) error {
	for _, option := range c.args[2:] {
		if !is(option, "nosave") {
			return errors.New("ERR DEBUG RELOAD only supports the NOSAVE option.")
		}
	}
	save := len(c.args) == 2
	switch {
	case c.nested:
		return errors.New("ERR Command not allowed inside a transaction")
	case !save && (c.db.Journaling() || c.engine.keyspace.Following()):
		return errors.New("ERR DEBUG RELOAD NOSAVE needs the log off and no replication, as they would keep the present data")
	}
	c.tx.Stalled()
	switch err := c.engine.storage.store.Reload(save); {
	case errors.Is(err, keyspace.ErrBusy):
		return err
	case err != nil:
		return fmt.Errorf("ERR %w", err)
	}
	return c.replyOK()
}
