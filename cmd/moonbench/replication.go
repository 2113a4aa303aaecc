package main

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// syncAtOnce keeps the peers from waiting five seconds for further replicas.
var syncAtOnce = []string{"--repl-diskless-sync-delay", "0"}

// attachReplica starts another of the same program, and returns once that has all
// of s's data, with the time that this took from REPLICAOF on.
func (s *server) attachReplica() (*server, time.Duration, error) {
	replica, err := start(s.program, s.moonbase, false, nil)
	if err != nil {
		return nil, 0, err
	}
	if s.pinned { // It shares the client's core, and leaves the primary its own.
		err = exec.Command("taskset", "-a", "-c", "-p", "1", strconv.Itoa(replica.cmd.Process.Pid)).Run()
	}
	began := time.Now()
	for err == nil && replica.Do(ctx, "REPLICAOF", "127.0.0.1", s.port).Err() != nil { // It may be LOADING.
		time.Sleep(time.Millisecond)
		err = replica.Info(ctx).Err()
	}
	for info := ""; err == nil && !strings.Contains(info, "master_link_status:up"); time.Sleep(5 * time.Millisecond) {
		if info, err = replica.Info(ctx, "replication").Result(); time.Since(began) > time.Minute {
			err = errors.New("the replica did not synchronise within a minute")
		}
	}
	if err != nil {
		replica.stop()
	}
	return replica, time.Since(began), err
}

// cpuWithReplica is the primary's cost of a pipelined call.
func cpuWithReplica(s *server, r row) (float64, error) {
	replica, _, err := s.attachReplica()
	if err != nil {
		return 0, err
	}
	defer replica.stop()
	cpu, err := cpuPerCall(32)(s, r)
	if stats := s.Info(ctx, "stats").Val(); err == nil && !strings.Contains(stats, "sync_full:1\r") {
		err = errors.New("the replica fell behind and was dropped")
	}
	return cpu, err
}

func fullSyncTime(s *server, r row) (float64, error) {
	if err := s.load(r); err != nil {
		return 0, err
	}
	replica, took, err := s.attachReplica()
	if err != nil {
		return 0, err
	}
	replica.stop()
	return took.Seconds(), nil
}
