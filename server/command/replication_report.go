package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"moonbase/server/config"
	"moonbase/server/replication"
)

func init() {
	registerInfo("Replication", replicationInfo)
	registerInfo("Stats", func(e *Engine, r *report) {
		stats := e.replication.Status().Stats
		r.field("sync_full", stats.FullSyncs)
		r.field("sync_partial_ok", stats.PartialSyncs)
		r.field("sync_partial_err", stats.RefusedPartialSyncs)
		received, sent := e.replication.Traffic()
		r.field("total_net_repl_input_bytes", received)
		r.field("total_net_repl_output_bytes", sent)
		r.field("instantaneous_input_repl_kbps", fmt.Sprintf("%.2f", float64(e.replicationRates.received.perSecond())/1024))
		r.field("instantaneous_output_repl_kbps", fmt.Sprintf("%.2f", float64(e.replicationRates.sent.perSecond())/1024))
	})
}

// replicationRates are the bytes a second from the primary, and to the replicas.
type replicationRates struct{ received, sent rateMeter }

func (e *Engine) observeReplicationRates() {
	received, sent := e.replication.Traffic()
	e.replicationRates.received.observe(received, time.Since(epoch))
	e.replicationRates.sent.observe(sent, time.Since(epoch))
}

// Unready returns the reason why clients should not be sent here now, or "".
func (e *Engine) Unready() string {
	if reason := cmp.Or(e.Unhealthy(), e.replication.Unready()); reason != "" || !e.withholdsData() {
		return reason
	}
	return "the link to the primary is down"
}

func roleCommand(c *Call) error {
	status, r := c.engine.replication.Status(), c.reply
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

// infoFlag is how INFO prints a truth value.
var infoFlag = map[bool]int{true: 1}

func replicationInfo(e *Engine, r *report) {
	status := e.replication.Status()
	if status.Link == nil {
		r.field("role", "master")
	} else {
		r.field("role", "slave")
		linkInfo(e.config, r, status.Link, status.Offset)
	}
	r.field("connected_slaves", len(status.Replicas))
	if status.GoodReplicas >= 0 {
		r.field("min_slaves_good_slaves", status.GoodReplicas)
	}
	for i, replica := range status.Replicas {
		r.field(fmt.Sprint("slave", i),
			fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d", replica.Host, replica.Port, replica.State, replica.Offset, replica.LagSeconds))
	}
	r.field("master_failover_state", e.failoverState())
	r.field("master_replid", status.ID)
	r.field("master_replid2", status.FormerID)
	r.field("master_repl_offset", status.Offset)
	r.field("second_repl_offset", status.FormerOffset)
	r.field("repl_backlog_active", infoFlag[status.HasBacklog])
	r.field("repl_backlog_size", config.ReplBacklogSize.In(e.config))
	r.field("repl_backlog_first_byte_offset", status.BacklogStart)
	r.field("repl_backlog_histlen", status.BacklogLength)
}

func linkInfo(cfg *config.Config, r *report, link *replication.LinkStatus, offset int64) {
	r.field("master_host", link.Primary.Host)
	r.field("master_port", link.Primary.Port)
	if link.State == replication.Connected {
		r.field("master_link_status", "up")
		r.field("master_last_io_seconds_ago", secondsBetween(link.LastHeard, time.Now()))
	} else {
		down := int64(-1)
		if !link.DownSince.IsZero() {
			down = secondsBetween(link.DownSince, time.Now())
		}
		r.field("master_link_status", "down")
		r.field("master_last_io_seconds_ago", -1)
		r.field("master_link_down_since_seconds", down)
	}
	r.field("master_sync_in_progress", infoFlag[link.State == replication.Syncing])
	r.field("master_link_halted", infoFlag[link.State == replication.Halted])
	if link.Fault != nil {
		r.field("master_link_error", strings.Join(strings.Fields(link.Fault.Error()), " "))
	}
	r.field("slave_read_repl_offset", offset)
	r.field("slave_repl_offset", offset)
	priority := config.ReplicaPriority.In(cfg)
	if link.State == replication.Halted { // Sentinel must not promote it.
		priority = 0
	}
	r.field("slave_priority", priority)
	r.field("slave_read_only", 1)
	r.field("replica_announced", infoFlag[config.ReplicaAnnounced.In(cfg)])
}
