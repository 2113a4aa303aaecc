package admin

import (
	"errors"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/storage"
)

func (a *Admin) failoverCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "failover", Arity: -1, Flags: command.Admin | command.NoScript | command.Stale | command.LocksAll, Since: "6.2.0",
			Syntax:  "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
			Summary: "Exchanges roles with a replica, once that has every write.", Run: a.handler(failoverCommand)},
	})
}

func parseFailover(args [][]byte) (*storage.Failover, error) {
	f, hasTarget := new(storage.Failover), false
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.IsWord(args[0], "timeout") && len(args) > 1 && f.Timeout == 0:
			ms, err := command.ParseInt(args[1])
			if err != nil {
				return nil, err
			}
			if ms <= 0 {
				return nil, errors.New("ERR FAILOVER timeout must be greater than 0")
			}
			f.Timeout, args = command.Milliseconds(ms), args[1:]
		case command.IsWord(args[0], "to") && len(args) > 2 && !hasTarget:
			port, err := command.ParseInt(args[2])
			if err != nil {
				return nil, err
			}
			if len(args[1]) == 0 || port == 0 { // Nothing can be reached there.
				port = -1
			}
			f.Target, hasTarget, args = config.Primary{Host: string(args[1]), Port: int(port)}, true, args[2:]
		case command.IsWord(args[0], "force") && !f.Force:
			f.Force = true
		default:
			return nil, command.ErrSyntax
		}
	}
	return f, nil
}

func failoverCommand(c call) error {
	if err := c.refuseInCluster("FAILOVER"); err != nil {
		return err
	}
	if len(c.Args) == 2 && command.IsWord(c.Args[1], "abort") {
		f := c.storage.Failover()
		if f == nil {
			return errors.New("ERR No failover in progress.")
		}
		c.Tx.OnCommit(func() { c.storage.EndFailover(f, errors.New("FAILOVER ABORT")) })
		return c.ReplyOK()
	}
	f, err := parseFailover(c.Args[1:])
	if err != nil {
		return err
	}
	if err := c.storage.RefuseFailover(f); err != nil {
		return err
	}
	c.Tx.OnCommit(func() {
		if c.storage.RefuseFailover(f) == nil { // The same MULTI may hold another FAILOVER, or REPLICAOF.
			c.storage.BeginFailover(f)
		}
	})
	return c.ReplyOK()
}

// acceptFailover is the other side: PSYNC FAILOVER from this server's primary.
func (c call) acceptFailover(id string) error {
	if err := c.Tx.ExtendAll(); err != nil {
		return err
	}
	switch status := c.storage.Replication.Status(); {
	case status.Link == nil:
		return errors.New("ERR PSYNC FAILOVER can't be sent to a master.")
	case status.ID != id:
		return errors.New("ERR PSYNC FAILOVER replid must match my replid.")
	case c.storage.Failover() != nil:
		return storage.ErrFailingOver
	}
	c.storage.Promote()
	return nil
}
