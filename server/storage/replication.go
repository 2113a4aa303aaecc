package storage

import (
	"context"
	"slices"
	"strings"
	"time"

	"moonbase/server/config"
	"moonbase/server/engine"
	"moonbase/server/replication"
)

const (
	replicationInterval = 100 * time.Millisecond
	// replicaShutdownGrace is how long a shutdown waits for clients to go, and then as
	// long again for replicas to take their last writes.
	replicaShutdownGrace = 2 * time.Second
)

func (s *Storage) openReplication() {
	s.Replication = replication.New(replicationHost{s}, s.config, s.log)
	for _, setting := range []config.Setting[int64]{config.MinReplicasToWrite, config.MinReplicasMaxLag, config.ReplBacklogSize} {
		setting.Watch(s.config, func(int64) error { s.Replication.Review(); return nil })
	}
	config.ReplicaOf.RewriteWith(s.config, func() [][]string { // Redis would not read an empty one.
		if primary := config.ReplicaOf.In(s.config); primary.Host != "" {
			return [][]string{strings.Fields(primary.String())}
		}
		return nil
	})
}

// startReplication is called once the data is loaded, and before any client may write.
func (s *Storage) startReplication() {
	s.engine.Keyspace.SetReplica(config.ReplicaOf.In(s.config).Host != "")
	s.Replication.Start()
	s.engine.Every(replicationInterval, s.Replication.Tick)
	s.engine.Go(func() {
		<-s.engine.Stopped()
		isClient := func(c *engine.Session) bool { return c.Class() != config.ReplicaClient && !c.IsPrimary() }
		for began := time.Now(); slices.ContainsFunc(s.engine.Sessions(), isClient) && time.Since(began) < replicaShutdownGrace; {
			time.Sleep(time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(context.Background(), replicaShutdownGrace)
		defer cancel()
		s.Replication.Close(ctx)
	})
}

// Follow changes the role. The caller holds every lock.
func (s *Storage) Follow(primary config.Primary) {
	s.engine.SetReplica(primary.Host != "")
	s.Replication.Follow(primary)
}
