package engine

import (
	"fmt"
	"strings"
	"time"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// clientInfo is a copy of a session's state, for other sessions to read.
type clientInfo struct {
	Traffic
	name, libraryName, libraryVersion string
	lastCommand                       *command.Spec
	lastActive                        time.Time
	requests                          int64
	selected, protocol                int
	// queued is the number of commands in MULTI, or -1 outside it.
	queued, watched  int
	queuedSize       int64
	noEvict, noTouch bool
	tracker          *tracker
	broadcast        bool
}

// PublishInfo lets INFO and CLIENT LIST see the session as it is now. The connection calls
// it after each batch of requests, before their replies leave, so that commands
// themselves write nothing that is shared.
func (s *Session) PublishInfo() {
	s.publishCounts()
	s.batching = false
	now := s.Engine.Clock.Now()
	s.shared.Lock()
	defer s.shared.Unlock()
	p := &s.shared.Info
	p.Traffic, p.lastActive = s.Conn.Traffic(), now
	p.name, p.libraryName, p.libraryVersion = s.Name, s.LibraryName, s.LibraryVersion
	p.lastCommand, p.requests = s.lastCommand, s.requests
	p.selected, p.protocol = s.selected, s.Out.Protocol()
	p.noEvict, p.noTouch = s.NoEvict, s.tx.NoTouch()
	p.tracker, p.broadcast = s.tracker, s.tracker != nil && s.tracker.Broadcast
	p.queued, p.queuedSize, p.watched = -1, 0, s.watcher.Len()
	if m := s.multi; m != nil {
		p.queued, p.queuedSize = len(m.queue), m.size
	}
}

func (s *Session) info() clientInfo {
	s.shared.Lock()
	defer s.shared.Unlock()
	return s.shared.Info
}

// Describe writes the session's line of CLIENT LIST.
func (s *Session) Describe(line *strings.Builder, now time.Time) {
	p, backlog := s.info(), s.Conn.Backlog()
	remote, local := s.Conn.Addresses()
	lastCommand, events := "NULL", "r"
	if p.lastCommand != nil {
		lastCommand = p.lastCommand.Name
	}
	if backlog.Bytes > 0 {
		events = "rw"
	}
	fmt.Fprintf(line, "id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d ",
		s.ID, remote, local, s.Conn.Descriptor(), p.name, SecondsBetween(s.Created, now), SecondsBetween(p.lastActive, now), s.flagLetters(&p), p.selected)
	fmt.Fprintf(line, "sub=%d psub=%d ssub=%d multi=%d watch=%d ",
		s.subscriber.Count(pubsub.Channel), s.subscriber.Count(pubsub.Pattern), s.subscriber.Count(pubsub.Shard), p.queued, p.watched)
	// The fields that are always 0 measure buffers that only Redis has.
	fmt.Fprintf(line, "qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=%d omem=%d tot-mem=%d events=%s ",
		p.Unparsed, p.queuedSize, backlog.Chunks, backlog.Bytes, int64(p.Unparsed+backlog.Bytes)+p.queuedSize, events)
	fmt.Fprintf(line, "cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s io-thread=0 tot-net-in=%d tot-net-out=%d tot-cmds=%d\n",
		lastCommand, s.User().Name(), p.tracker.redirectID(), p.protocol, p.libraryName, p.libraryVersion, p.Received, backlog.Sent, p.requests)
}

// SecondsBetween counts whole ones, and never less than none.
func SecondsBetween(from, to time.Time) int64 { return max(int64(to.Sub(from)/time.Second), 0) }

func (s *Session) flagLetters(p *clientInfo) []byte {
	var letters []byte
	add := func(letter byte, set bool) {
		if set {
			letters = append(letters, letter)
		}
	}
	add('S', s.isReplica.Load())
	add('M', s.isPrimary.Load())
	add('O', s.monitoring.Load())
	add('P', s.subscriber.Active())
	add('x', p.queued >= 0)
	add('b', s.Blocked() != nil || s.Postponed() != nil)
	add('t', p.tracker != nil)
	add('R', p.tracker != nil && p.tracker.brokenRedirect.Load())
	add('B', p.broadcast)
	add('d', s.watcher.Touched())
	add('e', p.noEvict)
	add('T', p.noTouch)
	add('N', letters == nil)
	return letters
}

// IdleFor returns the time since the client last sent anything, or zero if it is
// waiting for the server to send. Any goroutine may call it.
func (s *Session) IdleFor(now time.Time) time.Duration {
	if s.Class() != config.NormalClient || s.monitoring.Load() || s.Blocked() != nil || s.Postponed() != nil {
		return 0
	}
	return now.Sub(s.info().lastActive)
}

// Buffered returns the bytes that wait to run, and those that wait to be sent. Any goroutine may call it.
func (s *Session) Buffered() (input, output int64) {
	info := s.info()
	return int64(info.Unparsed) + info.queuedSize, int64(s.Conn.Backlog().Bytes)
}

// Subscribed reports whether the client listens to any channel or pattern. Any goroutine may call it.
func (s *Session) Subscribed() bool { return s.subscriber.Active() }
