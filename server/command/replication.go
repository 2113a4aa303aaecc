package command

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/persistence/journal"
	"moonbase/server/config"
	"moonbase/server/pubsub"
	"moonbase/server/replication"
)

func init() {
	const (
		role = Admin | NoScript | Stale | LocksAll
		sync = Admin | NoScript | NoMulti
	)
	register("server",
		&Command{Name: "replicaof", Arity: 3, Flags: role, Since: "5.0.0",
			Syntax: "<host port|NO ONE>", Summary: "Makes the server follow a primary, or promotes it to one.", Run: replicaofCommand},
		&Command{Name: "slaveof", Arity: 3, Flags: role, Since: "1.0.0",
			Syntax: "<host port|NO ONE>", Summary: "The older name of REPLICAOF.", Run: replicaofCommand},
		&Command{Name: "role", Arity: 1, Flags: NoScript | Loading | Stale | Fast, Categories: "admin dangerous", Since: "2.8.12",
			Summary: "Tells whether the server is a primary or a replica, and how far it has got.", Run: roleCommand},
		&Command{Name: "replconf", Arity: -1, Flags: Admin | NoScript | Loading | Stale | AllowBusy, Since: "3.0.0",
			Syntax: "[option value [option value ...]]", Summary: "Describes a replica to its primary.", Run: replconfCommand},
		&Command{Name: "psync", Arity: -3, Flags: sync, Since: "2.8.0",
			Syntax: "replicationid offset", Summary: "Makes the connection a replica's, resuming from an offset if it can.", Run: syncCommand},
		&Command{Name: "sync", Arity: 1, Flags: sync, Since: "1.0.0",
			Summary: "Makes the connection a replica's, starting with a snapshot.", Run: syncCommand},
	)
	registerStatReset(func(e *Engine) { e.replication.ResetStats() })
}

// peer is what a session has to do with replication.
type peer struct {
	// request gathers what REPLCONF and PSYNC say.
	request replication.Request
	// isReplica is set by PSYNC. isPrimary marks the link to this server's primary.
	isReplica, isPrimary atomic.Bool
}

const (
	replicationInterval = 100 * time.Millisecond
	// replicaFarewell is how long a shutdown waits for clients to go, and then as
	// long again for replicas to take their last writes.
	replicaFarewell = 2 * time.Second
)

// openReplication returns what the keyspace gives its effects to.
func (e *Engine) openReplication(log *journal.Journal) keyspace.Journal {
	e.replication = replication.New(replicationHost{e}, e.config, e.log)
	for _, setting := range []config.Setting[int64]{config.MinReplicasToWrite, config.MinReplicasMaxLag, config.ReplBacklogSize} {
		setting.Watch(e.config, func(int64) error { e.replication.Review(); return nil })
	}
	config.ReplicaOf.RewriteWith(e.config, func() [][]string { // Redis would not read an empty one.
		if primary := config.ReplicaOf.In(e.config); primary.Host != "" {
			return [][]string{strings.Fields(primary.String())}
		}
		return nil
	})
	return replicatedJournal{log, e}
}

// startReplication comes once the data is loaded, and before any client may write.
func (e *Engine) startReplication() {
	e.keyspace.SetFollowing(config.ReplicaOf.In(e.config).Host != "")
	e.replication.Start()
	e.every(replicationInterval, e.replication.Tick)
	e.every(rateInterval, e.observeReplicationRates)
	e.background.Go(func() {
		<-e.stop
		isClient := func(s *Session) bool { return !s.peer.isReplica.Load() && !s.peer.isPrimary.Load() }
		for began := time.Now(); slices.ContainsFunc(e.allSessions(), isClient) && time.Since(began) < replicaFarewell; {
			time.Sleep(time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(context.Background(), replicaFarewell)
		defer cancel()
		e.replication.Close(ctx)
	})
}

// replicatedJournal gives each transaction to the files and to the replicas.
type replicatedJournal struct {
	*journal.Journal
	engine *Engine
}

func (j replicatedJournal) Enabled() bool {
	return j.Journal.Enabled() || j.engine.replication.Recording()
}

func (j replicatedJournal) Append(effects *keyspace.Effects) (offset int64) {
	if j.Journal.Enabled() {
		offset = j.Journal.Append(effects)
	} else {
		offset = j.End()
	}
	if e := j.engine; e.replication.Recording() {
		e.replication.Append(effects, e.storage.store.LastID())
	}
	return offset
}

// publish sends a message to subscribers here and on the replicas.
func (e *Engine) publish(kind pubsub.Kind, channel, message []byte, offset int64) (receivers int) {
	if e.replication.Recording() {
		name := "PUBLISH"
		if kind == pubsub.Shard {
			name = "SPUBLISH"
		}
		e.replication.Send(resp.AppendCommand(nil, []byte(name), channel, message))
	}
	return e.hub.Publish(kind, channel, message, offset)
}

// roleName is as HELLO has it.
func (e *Engine) roleName() string {
	if e.keyspace.Following() {
		return "replica"
	}
	return "master"
}

var errStale = errors.New("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.")

// withholdsData reports whether only commands with the Stale flag may run.
func (e *Engine) withholdsData() bool {
	return e.replication.Stale() && !config.ReplicaServeStaleData.In(e.config)
}

// refuseAccess returns the reason why the server's role or disk rules out a
// request with these flags, or nil.
func (e *Engine) refuseAccess(flags Flags) error {
	if flags&Write != 0 {
		if err := e.refuseWrite(); err != nil {
			return err
		}
	}
	if flags&Stale == 0 && e.withholdsData() {
		return errStale
	}
	return nil
}

// demotedUnder reports whether the server became a replica after it admitted a
// write. The caller holds the request's locks, which a change of role needs too.
func (s *Session) demotedUnder(cmd *Command) bool {
	if !s.engine.keyspace.Following() || s.tx.Replaying {
		return false
	}
	return cmd.is(Write) || cmd.Name == "exec" && s.multi != nil && s.multi.flags&Write != 0
}

func replicaofCommand(c *Call) error {
	primary, err := config.NewPrimary(string(c.args[1]), string(c.args[2]))
	if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	e := c.engine
	if e.failover.Load() != nil {
		return errors.New("ERR REPLICAOF not allowed while failing over.")
	}
	if primary == config.ReplicaOf.In(e.config) && e.replication.Follows(primary) {
		c.reply.Status("OK Already connected to specified master")
		return nil
	}
	// Sentinel's transaction goes on to CONFIG REWRITE, so the setting changes now.
	// The role changes after the transaction's own writes have joined the stream.
	e.config.SetPrimary(primary)
	c.tx.OnCommit(func() { e.follow(primary) })
	return c.replyOK()
}

// follow changes the role. The caller holds every lock.
func (e *Engine) follow(primary config.Primary) {
	e.setReplica(primary.Host != "")
	e.replication.Follow(primary)
}

// setReplica is the keyspace's and the clients' part in a change of role.
func (e *Engine) setReplica(replica bool) {
	e.keyspace.SetFollowing(replica)
	if replica {
		for _, s := range e.allSessions() {
			s.unblock(replication.ErrRoleChanged)
		}
	}
}

func replconfCommand(c *Call) error {
	if len(c.args)%2 == 0 {
		return errSyntax
	}
	request := &c.peer.request
	for pair := range slices.Chunk(c.args[1:], 2) {
		var err error
		switch option, value := pair[0], pair[1]; {
		case is(option, "listening-port"):
			request.Port, err = parseIntIn(value, 0, math.MaxUint16, nil)
		case is(option, "ip-address"):
			if err := config.CheckHost(string(value)); err != nil {
				return fmt.Errorf("ERR REPLCONF ip-address: %w", err)
			}
			request.Host = string(value)
		case is(option, "capa"):
			request.AddCapability(value)
		case is(option, "version"):
			request.SetVersion(value)
		case is(option, "rdb-only"):
			var only int64
			only, err = parseIntIn(value, 0, 1, nil)
			request.SnapshotOnly = only == 1
		case (is(option, "ack") || is(option, "getack")) && !c.nested: // These are never answered.
			return nil
		default:
			err = fmt.Errorf("ERR Unrecognized REPLCONF option: %s", clip(option, maxQuoted))
		}
		if err != nil {
			return err
		}
	}
	return c.replyOK()
}

// syncCommand ends the connection's requests. ServeReplica then answers it.
func syncCommand(c *Call) (err error) {
	request, failover := &c.peer.request, len(c.args) > 3 && is(c.args[3], "failover")
	switch {
	case c.conn == nil:
		return errors.New("ERR Only a connection can be a replica")
	case c.engine.failover.Load() != nil:
		return errFailingOver
	case c.engine.replication.Stale() && !failover:
		return errors.New("NOMASTERLINK Can't SYNC while not connected with my master")
	}
	if request.Legacy = len(c.args) == 1; !request.Legacy {
		if request.Offset, err = parseInt(c.args[2]); err != nil {
			return err
		}
		request.ID = string(c.args[1])
	}
	if failover {
		if err := c.acceptFailover(request.ID); err != nil {
			return err
		}
	}
	if request.Host == "" {
		remote, _ := c.conn.Addresses()
		request.Host, _, _ = net.SplitHostPort(remote) // A Unix socket has none.
	}
	c.peer.isReplica.Store(true)
	c.closing = true
	return nil
}

// ServeReplica gives conn over to replication, if the client has asked for that.
// The connection calls it after its last reply has left.
func (s *Session) ServeReplica(conn net.Conn) {
	if s.peer.isReplica.Load() {
		s.engine.replication.Serve(conn, s.peer.request, s.Show)
	}
}
