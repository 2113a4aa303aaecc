package admin

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/replication"
	"moonbase/server/storage"
)

func (a *Admin) replicationCommands() []*command.Spec {
	const (
		role = command.Admin | command.NoScript | command.Stale | command.LocksAll
		sync = command.Admin | command.NoScript | command.NoMulti
	)
	return command.Group("server", []*command.Spec{
		{Name: "replicaof", Arity: 3, Flags: role, Since: "5.0.0",
			Syntax: "<host port|NO ONE>", Summary: "Makes the server follow a primary, or promotes it to one.", Run: a.handler(replicaofCommand)},
		{Name: "slaveof", Arity: 3, Flags: role, Since: "1.0.0",
			Syntax: "<host port|NO ONE>", Summary: "The older name of REPLICAOF.", Run: a.handler(replicaofCommand)},
		{Name: "role", Arity: 1, Flags: command.NoScript | command.Loading | command.AfterLoad | command.Stale | command.Fast, Categories: "admin dangerous", Since: "2.8.12",
			Summary: "Tells whether the server is a primary or a replica, and how far it has got.", Run: a.handler(roleCommand)},
		{Name: "replconf", Arity: -1, Flags: command.Admin | command.NoScript | command.Loading | command.AfterLoad | command.Stale | command.AllowBusy, Since: "3.0.0",
			Syntax: "[option value [option value ...]]", Summary: "Describes a replica to its primary.", Run: a.handler(replconfCommand)},
		{Name: "psync", Arity: -3, Flags: sync, Since: "2.8.0",
			Syntax: "replicationid offset", Summary: "Makes the connection a replica's, resuming from an offset if it can.", Run: a.handler(syncCommand)},
		{Name: "sync", Arity: 1, Flags: sync, Since: "1.0.0",
			Summary: "Makes the connection a replica's, starting with a snapshot.", Run: a.handler(syncCommand)},
	})
}

func replicaofCommand(c call) error {
	if err := c.refuseInCluster("REPLICAOF"); err != nil {
		return err
	}
	primary, err := config.NewPrimary(string(c.Args[1]), string(c.Args[2]))
	if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	if c.storage.Failover() != nil {
		return errors.New("ERR REPLICAOF not allowed while failing over.")
	}
	if primary == config.ReplicaOf.In(c.Config) && c.storage.Replication.Follows(primary) {
		c.Reply.Status("OK Already connected to specified master")
		return nil
	}
	// Sentinel's transaction goes on to CONFIG REWRITE, so the setting changes now.
	// The role changes after the transaction's own writes have joined the stream.
	c.Config.SetPrimary(primary)
	c.Tx.OnCommit(func() { c.storage.Follow(primary) })
	return c.ReplyOK()
}

func replconfCommand(c call) error {
	if len(c.Args)%2 == 0 {
		return command.ErrSyntax
	}
	request := &c.Replconf
	for pair := range slices.Chunk(c.Args[1:], 2) {
		var err error
		switch option, value := pair[0], pair[1]; {
		case command.IsWord(option, "listening-port"):
			request.Port, err = command.ParseIntIn(value, 0, math.MaxUint16, nil)
		case command.IsWord(option, "ip-address"):
			if err := config.CheckHost(string(value)); err != nil {
				return fmt.Errorf("ERR REPLCONF ip-address: %w", err)
			}
			request.Host = string(value)
		case command.IsWord(option, "capa"):
			request.AddCapability(value)
		case command.IsWord(option, "version"):
			request.SetVersion(value)
		case command.IsWord(option, "rdb-only"):
			var only int64
			only, err = command.ParseIntIn(value, 0, 1, nil)
			request.SnapshotOnly = only == 1
		case (command.IsWord(option, "ack") || command.IsWord(option, "getack")) && !c.Nested: // These are never answered.
			return nil
		default:
			err = fmt.Errorf("ERR Unrecognized REPLCONF option: %s", command.Clip(option, command.MaxQuoted))
		}
		if err != nil {
			return err
		}
	}
	return c.ReplyOK()
}

// syncCommand ends the connection's requests. The replication package then answers it.
func syncCommand(c call) (err error) {
	if err := c.refuseInCluster("Replication from a member is"); err != nil {
		return err
	}
	request, failover := &c.Replconf, len(c.Args) > 3 && command.IsWord(c.Args[3], "failover")
	switch {
	case !c.IsClient():
		return errors.New("ERR Only a connection can be a replica")
	case c.storage.Failover() != nil:
		return storage.ErrFailingOver
	case c.storage.Replication.Stale() && !failover:
		return errors.New("NOMASTERLINK Can't SYNC while not connected with my master")
	}
	if request.Legacy = len(c.Args) == 1; !request.Legacy {
		if request.Offset, err = command.ParseInt(c.Args[2]); err != nil {
			return err
		}
		request.ID = string(c.Args[1])
	}
	if failover {
		if err := c.acceptFailover(request.ID); err != nil {
			return err
		}
	}
	if request.Host == "" {
		remote, _ := c.Conn.Addresses()
		request.Host, _, _ = net.SplitHostPort(remote) // A Unix socket has none.
	}
	c.MarkReplica()
	c.Hijack(func(conn net.Conn) { c.storage.Replication.Serve(conn, *request, c.PublishInfo) })
	return nil
}

func roleCommand(c call) error {
	status, r := c.storage.ReplicationStatus(), c.Reply
	if link := status.Link; link != nil {
		if link.State != replication.Connected {
			status.Offset = -1
		}
		r.Array(5)
		r.BulkString("slave")
		r.BulkString(link.Primary.Host)
		r.Int(int64(link.Primary.Port))
		r.BulkString(string(link.State))
		r.Int(status.Offset)
		return nil
	}
	replicas := slices.DeleteFunc(status.Replicas, func(replica replication.ReplicaStatus) bool { return !replica.Online() })
	r.Array(3)
	r.BulkString("master")
	r.Int(status.Offset)
	r.Array(len(replicas))
	for _, replica := range replicas {
		r.Array(3)
		r.BulkString(replica.Host)
		r.BulkString(strconv.FormatInt(replica.Port, 10))
		r.BulkString(strconv.FormatInt(replica.Offset, 10))
	}
	return nil
}
