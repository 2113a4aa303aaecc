package admin

import (
	"fmt"
	"math"
	"strings"
	"time"

	"moonbase/server/config"
	"moonbase/server/engine"
	"moonbase/server/replication"
	"moonbase/server/stats"
)

func (a *Admin) replicationInfo(r *stats.Report) {
	status := a.storage.ReplicationStatus()
	if status.Link == nil {
		r.Add("role", "master")
	} else {
		r.Add("role", "slave")
		linkInfo(a.engine.Config, r, status.Link, status.Offset)
	}
	r.Add("connected_slaves", len(status.Replicas))
	if status.GoodReplicas >= 0 {
		r.Add("min_slaves_good_slaves", status.GoodReplicas)
	}
	for i, replica := range status.Replicas {
		r.Add(fmt.Sprint("slave", i), stats.Replica{
			Index: i, Host: replica.Host, Port: replica.Port, State: replica.State, Offset: replica.Offset,
			LagSeconds: replica.LagSeconds, LagBytes: max(status.Offset-replica.Offset, 0),
		})
	}
	r.Add("master_failover_state", a.storage.FailoverState())
	r.Add("master_replid", status.ID)
	r.Add("master_replid2", status.FormerID)
	r.Add("master_repl_offset", status.Offset)
	r.Add("second_repl_offset", status.FormerOffset)
	r.Add("repl_backlog_active", status.HasBacklog)
	r.Add("repl_backlog_size", config.ReplBacklogSize.In(a.engine.Config))
	r.Add("repl_backlog_first_byte_offset", status.BacklogStart)
	r.Add("repl_backlog_histlen", status.BacklogLength)
}

func linkInfo(cfg *config.Config, r *stats.Report, link *replication.LinkStatus, offset int64) {
	r.Add("master_host", link.Primary.Host)
	r.Add("master_port", link.Primary.Port)
	if link.State == replication.Connected {
		r.Add("master_link_status", stats.Link(true))
		r.Add("master_last_io_seconds_ago", engine.SecondsBetween(link.LastHeard, time.Now()))
	} else {
		down := int64(-1)
		if !link.DownSince.IsZero() {
			down = engine.SecondsBetween(link.DownSince, time.Now())
		}
		r.Add("master_link_status", stats.Link(false))
		r.Add("master_last_io_seconds_ago", -1)
		r.Add("master_link_down_since_seconds", down)
	}
	r.Add("master_sync_in_progress", link.State == replication.Syncing)
	r.Add("master_link_halted", link.State == replication.Halted)
	if link.Fault != nil {
		r.Add("master_link_error", strings.Join(strings.Fields(link.Fault.Error()), " "))
	}
	r.Add("slave_read_repl_offset", offset)
	r.Add("slave_repl_offset", offset)
	priority := config.ReplicaPriority.In(cfg)
	if link.State == replication.Halted { // Sentinel must not promote it.
		priority = 0
	} else if link.ModulesDiffer && priority != 0 { // Sentinel prefers the lowest.
		priority = math.MaxInt32
	}
	r.Add("modules_differ", link.ModulesDiffer)
	r.Add("slave_priority", priority)
	r.Add("slave_read_only", 1)
	r.Add("replica_announced", config.ReplicaAnnounced.In(cfg))
}
