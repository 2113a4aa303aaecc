package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/consensus"
	"moonbase/server/engine"
	"moonbase/server/sharding"
	"moonbase/server/stats"
)

// memberSubcommands are those of CLUSTER that change a shard, and that members send each other.
func (a *Admin) memberSubcommands() []*command.Spec {
	const flags = command.Admin | command.NoScript | command.Stale | command.NoMulti | command.AllowBusy
	return []*command.Spec{
		{Name: "bootstrap", Arity: 3, Flags: flags, Syntax: "address",
			Summary: "Makes this node, with its data, a cluster of one that is reached at HOST:PORT.", Run: a.inCluster(clusterBootstrap)},
		{Name: "addmember", Arity: 3, Flags: flags, Syntax: "address",
			Summary: "Adds the empty node at HOST:PORT to the leader's shard, and replies once it votes.", Run: a.inCluster(clusterAddMember)},
		{Name: "replacemember", Arity: 4, Flags: flags, Syntax: "member address",
			Summary: "Puts the empty node at HOST:PORT in the place of the member with this ID or address.", Run: a.inCluster(clusterReplaceMember)},
		{Name: "removemember", Arity: 3, Flags: flags, Syntax: "member",
			Summary: "Takes the member with this ID or address out of the leader's shard.", Run: a.inCluster(clusterRemoveMember)},
		{Name: "handover", Arity: -2, Flags: flags, Syntax: "[member]",
			Summary: "Has the leader hand over to another member, with no request lost.", Run: a.inCluster(clusterHandOver)},
		{Name: "failover", Arity: -2, Flags: command.Admin | command.Stale, Since: "3.0.0", Syntax: "[FORCE|TAKEOVER]",
			Summary: "Makes this member the leader, by a handover. Its options are refused.", Run: a.inCluster(clusterFailover)},
		{Name: "recover", Arity: -2, Flags: flags, Syntax: "[ACCEPT-DATA-LOSS]",
			Summary: "Makes this member a new cluster of one, when a majority is gone for good.", Run: a.inCluster(clusterRecover)},
		{Name: "members", Arity: 2, Flags: command.Stale | command.AllowBusy,
			Summary: "Describes this node and the members of its shard.", Run: a.inCluster(clusterMembers)},
		{Name: "join", Arity: 3, Flags: flags, Syntax: "cluster",
			Summary: "Is sent by a leader to the node that it adds.", Run: a.inCluster(clusterJoin)},
		{Name: "peer", Arity: -6, Flags: flags | command.SkipMonitor, Syntax: "cluster receiver sender address [STREAM|LEADER|SHARD|SHARD-STREAM|CLIENT user index protover]",
			Summary: "Is sent by a member, and makes the connection carry its messages.", Run: a.inCluster(clusterPeer)},
	}
}

// node is nil outside cluster mode.
func (a *Admin) node() *consensus.Node {
	if a.storage == nil || a.storage.Member == nil {
		return nil
	}
	return a.storage.Member.Node
}

// inCluster makes the Run of a command that a standalone server refuses.
func (a *Admin) inCluster(run func(call, *consensus.Node) error) func(*command.Call) error {
	return a.handler(func(c call) error {
		if a.node() == nil {
			return errClusterDisabled
		}
		c.MarkClusterAware()
		return run(c, a.node())
	})
}

// refuseInCluster returns an error in cluster mode.
func (c call) refuseInCluster(what string) error {
	if c.admin.node() == nil {
		return nil
	}
	return fmt.Errorf("ERR %s not allowed in cluster mode.", what)
}

// operate parks the client while work runs. That is given up if the client hangs up.
func (c call) operate(work func(context.Context) error) error {
	var done atomic.Bool
	answer := func(reply resp.Reply) {
		if done.Load() {
			reply.Status("OK")
		} else {
			reply.Error("ERR The operation was cut short, and can be repeated")
		}
	}
	return c.BlockUntil(0, answer, func(ctx context.Context) error {
		err := work(ctx)
		done.Store(err == nil)
		return shardError(err)
	})
}

// shardError words an error as a reply.
func shardError(err error) error {
	notLeader, redirects := errors.AsType[consensus.NotLeaderError](err)
	_, passes := errors.AsType[sharding.TryAgainError](err)
	switch {
	case err == nil, errors.Is(err, consensus.ErrRemoved):
		return err
	case passes:
		return fmt.Errorf("TRYAGAIN %w", err)
	case redirects:
		return errors.New(strings.TrimSpace("NOTLEADER " + notLeader.Leader))
	}
	return fmt.Errorf("ERR %w", err)
}

func clusterBootstrap(c call, node *consensus.Node) error {
	address := string(c.Args[2])
	return c.operate(func(ctx context.Context) error { return node.Bootstrap(ctx, address) })
}

func clusterAddMember(c call, node *consensus.Node) error {
	if !c.admitsMembers(c.Engine.Users) {
		return errMembersLockedOut
	}
	address := string(c.Args[2])
	return c.operate(func(ctx context.Context) error { return node.Add(ctx, address) })
}

func clusterReplaceMember(c call, node *consensus.Node) error {
	if !c.admitsMembers(c.Engine.Users) {
		return errMembersLockedOut
	}
	old, address := string(c.Args[2]), string(c.Args[3])
	return c.operate(func(ctx context.Context) error { return node.Replace(ctx, old, address) })
}

func clusterRemoveMember(c call, node *consensus.Node) error {
	who := string(c.Args[2])
	return c.operate(func(ctx context.Context) error { return node.Remove(ctx, who) })
}

func clusterHandOver(c call, node *consensus.Node) error {
	if len(c.Args) > 3 {
		return command.ErrSyntax
	}
	who := strings.Join(command.AsStrings(c.Args[2:]), "")
	return c.operate(func(ctx context.Context) error { return node.Transfer(ctx, who) })
}

func clusterFailover(c call, node *consensus.Node) error {
	switch {
	case len(c.Args) > 3:
		return command.ErrSubcommandSyntax(c.Args)
	case c.Nested:
		return errors.New("ERR CLUSTER FAILOVER is not allowed inside a transaction or a script")
	case len(c.Args) == 2 && node.Status().Role == consensus.Leader:
		return errors.New("ERR You should send CLUSTER FAILOVER to a replica")
	case len(c.Args) == 2:
		return c.operate(node.TakeOver)
	case command.IsWord(c.Args[2], "force") || command.IsWord(c.Args[2], "takeover"):
		return errors.New("ERR A majority elects a leader by itself. If the majority is gone for good, use: moonbase cluster recover")
	}
	return command.ErrSyntax
}

func clusterRecover(c call, node *consensus.Node) error {
	if len(c.Args) != 3 || !command.IsWord(c.Args[2], "accept-data-loss") {
		return errors.New("ERR This makes a new cluster of this member alone. Writes that only the others hold are lost, and if they " +
			"still run, a lock can have two holders. Stop them for good, and then send CLUSTER RECOVER ACCEPT-DATA-LOSS")
	}
	return c.operate(node.ForceNewCluster)
}

func clusterJoin(c call, node *consensus.Node) error {
	c.Tx.Stall()
	id, err := node.Join(consensus.ID(c.Args[2]))
	if err == nil {
		c.Reply.Status(string(id))
	}
	return shardError(err)
}

func clusterPeer(c call, node *consensus.Node) error {
	if !c.IsClient() {
		return errors.New("ERR Only a connection can be a member's")
	}
	if purpose := string(c.Args[len(c.Args)-1]); len(c.Args) == 7 && (purpose == sharding.ForCalls || purpose == sharding.ForMessages) {
		return c.greetShard(purpose)
	}
	greeting := consensus.Greeting{Cluster: consensus.ID(c.Args[2]), To: consensus.ID(c.Args[3]), From: consensus.ID(c.Args[4]), Address: string(c.Args[5])}
	caller, _ := c.Conn.Addresses()
	if err := node.Greet(greeting, caller); err != nil {
		return shardError(err)
	}
	purpose := strings.ToUpper(strings.Join(command.AsStrings(c.Args[6:]), " "))
	if len(c.Args) == 10 && command.IsWord(c.Args[6], "client") {
		purpose = consensus.ForClient
	}
	switch purpose {
	case "":
		c.MarkReplica()
		c.Hijack(func(conn net.Conn) { node.Serve(conn, greeting) })
	case consensus.ForStream:
		c.MarkReplica()
		c.Hijack(c.storage.Member.ReceiveMessages)
	case consensus.ForClient:
		if err := c.adoptClient(c.Args[7:]); err != nil {
			return err
		}
	case consensus.ForLeader:
		if view := node.View(); !view.Serving {
			return shardError(consensus.NotLeaderError{Leader: view.Leader.Address})
		}
	default:
		return command.ErrSyntax
	}
	return c.ReplyOK()
}

// adoptClient takes a user, a database and a protocol.
func (c call) adoptClient(words [][]byte) error {
	if len(words) != 3 {
		return command.ErrSyntax
	}
	db, dbErr := c.ParseDB(words[1])
	protocol, protocolErr := command.ParseIntIn(words[2], 2, 3, command.ErrSyntax)
	if err := cmp.Or(dbErr, protocolErr); err != nil {
		return err
	}
	return c.Adopt(engine.Forwarded{User: string(words[0]), DB: db, Protocol: int(protocol)})
}

func clusterMembers(c call, node *consensus.Node) error {
	status, problem := node.Status(), ""
	if err := status.Ready(); err != nil {
		problem = err.Error()
	}
	fields := command.BeginMap(c.Reply)
	fields.Key("id").BulkString(string(status.ID))
	fields.Key("cluster").BulkString(string(status.Cluster))
	fields.Key("role").BulkString(string(status.Role))
	fields.Key("term").Int(int64(status.Term))
	fields.Key("leader").BulkString(status.Leader.Address)
	fields.Key("commit").Int(int64(status.Commit))
	fields.Key("applied").Int(int64(status.Applied))
	fields.Key("problem").BulkString(problem)
	fields.Key("members").Array(len(status.Members))
	for _, member := range status.Members {
		m := command.BeginMap(c.Reply)
		m.Key("id").BulkString(string(member.ID))
		m.Key("address").BulkString(member.Address)
		m.Key("role").BulkString(string(member.Role))
		m.Key("health").BulkString(map[bool]string{true: "online", false: "fail"}[member.Online])
		m.Key("lag").Int(int64(member.Lag))
		m.End()
	}
	fields.End()
	return nil
}

// mode is as INFO and HELLO have it.
func (a *Admin) mode() string {
	if a.node() != nil {
		return "cluster"
	}
	return "standalone"
}

func (a *Admin) clusterInfo(r *stats.Report) {
	if r.Add("cluster_enabled", a.node() != nil); a.node() == nil {
		return
	}
	status := a.node().Status()
	r.Add("raft_node_id", string(status.ID))
	r.Add("raft_cluster_id", string(status.Cluster))
	r.Add("raft_role", string(status.Role))
	r.Add("raft_is_leader", status.Role == consensus.Leader)
	r.Add("raft_leader", status.Leader.Address)
	r.Add("raft_term", int64(status.Term))
	r.Add("raft_quorum", status.Quorum)
	r.Add("raft_ready", status.Ready() == nil)
	r.Add("raft_last_index", int64(status.Last))
	r.Add("raft_commit_index", int64(status.Commit))
	r.Add("raft_applied_index", int64(status.Applied))
	r.Add("raft_clock_skew_ms", status.Skew.Milliseconds())
	r.Add("raft_refused_peers", status.Refused)
	if status.Problem != nil {
		r.Add("raft_problem", status.Problem.Error())
	}
	a.shardInfo(r)
	r.Add("raft_members", len(status.Members))
	for i, m := range status.Members {
		r.Add(fmt.Sprint("raft_member", i), stats.Member{ID: string(m.ID), Address: m.Address, Role: string(m.Role), Online: m.Online, Lag: int64(m.Lag)})
	}
}
