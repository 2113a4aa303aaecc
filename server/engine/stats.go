package engine

import (
	"strings"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/stats"
)

// BeginBatch lets the counters lag behind the coming requests, until PublishInfo.
func (s *Session) BeginBatch() { s.batching = true }

func (s *Session) startTiming() time.Duration {
	if s.script != nil {
		return stats.Untimed
	}
	if s.tx.TakeDelayed() {
		s.pendingStats.Interrupt()
	}
	return s.pendingStats.Start()
}

// countCall returns how long the call took, or stats.Untimed.
func (s *Session) countCall(c *Call, started time.Duration, err error) (took time.Duration) {
	if took = stats.Untimed; started != stats.Untimed {
		took = s.pendingStats.Stop(started)
		if wait := s.Blocked(); wait != nil {
			if wait.spent += took; wait.parked {
				return took // It counts once, when it ends.
			}
			took = wait.spent
		}
	}
	if s.pendingStats.Add(c.Spec.Stats, took) {
		s.publishCounts()
	}
	if err != nil || c.failed {
		s.countFailure(c, err)
	}
	if s.script == nil && s.scriptError != "" {
		s.scriptError = ""
	}
	return took
}

// publishCounts lets others see what the session has counted.
func (s *Session) publishCounts() {
	s.tx.PublishCounts()
	s.pendingStats.Publish(&s.Engine.Stats, s.ID, config.LatencyTracking.In(s.Engine.Config))
}

func (s *Session) countFailure(c *Call, err error) {
	c.Spec.Stats.Failed.Add(1)
	if err != nil {
		s.countError(err.Error())
		return
	}
	if c.Reply != resp.Reply(&s.Out) {
		return // Only the calling script has the text. It counts if the script fails with it.
	}
	// A script passes on a command's error as it is, or with its own place added.
	text, counted := s.Out.LastError, s.scriptError
	if counted == "" || !strings.HasPrefix(text, counted) {
		s.countError(text)
	}
}

func (s *Session) countRejection(cmd *command.Spec, err error) {
	s.countError(err.Error())
	if cmd != nil {
		cmd.Stats.Rejected.Add(1)
	}
}

func (s *Session) countError(text string) {
	s.Engine.Stats.Errors.Count(text)
	if s.script != nil {
		s.scriptError = text
	}
}

// noteSlow passes a command on to the slow log. A blocked one counts when it is served.
func (s *Session) noteSlow(cmd *command.Spec, args [][]byte, took time.Duration) {
	if w := s.Blocked(); w != nil && w.parked || s.kind == replaySession {
		return
	}
	entry := stats.SlowEntry{At: s.Engine.Clock.Now(), Took: took, Name: s.Name}
	if s.IsClient() {
		entry.Address, _ = s.Conn.Addresses()
	}
	s.Engine.slowlog.Record(entry, cmd, args)
}
