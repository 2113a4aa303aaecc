package admin

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/pause"
)

func (a *Admin) debugCommands() []*command.Spec {
	// As in Redis, this is one row: its first argument is no subcommand to ACL rules or to COMMAND.
	return command.Group("server", []*command.Spec{
		{Name: "debug", Arity: -2, Flags: command.Admin | command.NoScript | command.Loading | command.AfterLoad | command.Stale | command.ScansKeyspace, Since: "1.0.0",
			Syntax:  "<OBJECT key|SLEEP seconds|RELOAD [NOSAVE]|HELP>",
			Summary: "Describes a value, stalls the server, or saves and loads the snapshot. It needs `enable-debug-command`.", Run: a.handler(debugCommand)},
	})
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

func debugCommand(c call) error {
	switch what := c.Args[1]; {
	case !c.mayDebug():
		return errDebugDisabled
	case command.IsWord(what, "object") && len(c.Args) == 3:
		return debugObject(c)
	case command.IsWord(what, "sleep") && len(c.Args) == 3:
		return debugSleep(c)
	case command.IsWord(what, "reload"):
		return debugReload(c)
	case !command.IsWord(what, "help") || len(c.Args) > 2:
		return command.ErrSubcommandSyntax(c.Args)
	}
	c.Reply.Array(len(debugHelp))
	for _, line := range debugHelp {
		c.Reply.Status(line)
	}
	return nil
}

func (c call) mayDebug() bool {
	mode := config.EnableDebugCommand.In(c.Config)
	if mode != "local" || !c.IsClient() {
		return mode != "no"
	}
	remote, _ := c.Conn.Addresses()
	address, err := netip.ParseAddrPort(remote)
	return err != nil || address.Addr().IsLoopback() // A Unix socket has no such address.
}

func debugObject(c call) error {
	if !c.Tx.HoldsAll() {
		c.Tx.Want(c.Args[2])
		if err := c.Tx.Lock(); err != nil {
			return err
		}
	}
	it := c.DB.Peek(c.Args[2])
	if !it.Exists() {
		return errors.New("ERR no such key")
	}
	const dumpOverhead, lruClock = 1 + 2 + 8, 1<<24 - 1 // A payload has a type, a version and a checksum.
	idle := int64(c.DB.Idle(it) / time.Second)
	c.WithDump(it.Type(), it.Value(), func(payload []byte) {
		c.Reply.Status(fmt.Sprintf("Value at:0x0 refcount:1 encoding:%s serializedlength:%d lru:%d lru_seconds_idle:%d",
			command.EncodingOf(it.Type(), it.Value()), len(payload)-dumpOverhead, (c.Tx.Now()/1000-idle)&lruClock, idle))
	})
	return nil
}

// debugSleep pauses the clients besides locking every key, so that not even PING is answered.
func debugSleep(c call) error {
	seconds, err := strconv.ParseFloat(string(c.Args[2]), 64)
	if err != nil || !(seconds > 0) { // Redis takes these as zero.
		return c.ReplyOK()
	}
	if !c.Tx.HoldsAll() {
		c.Tx.WantAll()
		if err := c.Tx.Lock(); err != nil {
			return err
		}
	}
	e, ms, awake := c.Engine, int64(math.Ceil(1000*min(seconds, math.MaxInt32))), make(chan struct{})
	defer e.Clock.AfterFunc(command.Milliseconds(ms), func() { close(awake) })()
	e.Pause.Begin(pause.All, c.Tx.Now(), ms)
	c.Tx.Stall()
	select {
	case <-awake:
	case <-e.Stopped():
	}
	return c.ReplyOK()
}

func debugReload(c call) error {
	if err := c.refuseInCluster("DEBUG RELOAD"); err != nil {
		return err
	}
	for _, option := range c.Args[2:] {
		if !command.IsWord(option, "nosave") {
			return errors.New("ERR DEBUG RELOAD only supports the NOSAVE option.")
		}
	}
	save := len(c.Args) == 2
	switch {
	case c.Nested:
		return errors.New("ERR Command not allowed inside a transaction")
	case !save && (c.DB.Journaling() || c.Engine.Keyspace.IsReplica()):
		return errors.New("ERR DEBUG RELOAD NOSAVE needs the log off and no replication, as they would keep the present data")
	}
	c.Tx.Stall()
	switch err := c.storage.Files.Reload(save); {
	case errors.Is(err, keyspace.ErrBusy):
		return err
	case err != nil:
		return fmt.Errorf("ERR %w", err)
	}
	return c.ReplyOK()
}
