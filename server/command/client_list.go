package command

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// profile is a copy of a session's state, for other sessions to read.
type profile struct {
	Traffic
	name, libraryName, libraryVersion string
	lastCommand                       *Command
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

// Show lets INFO and CLIENT LIST see the session as it is now. The connection calls
// it after each batch of requests, before their replies leave, so that commands
// themselves write nothing that is shared.
func (s *Session) Show() {
	s.publishCounts()
	s.tx.Batching = false
	now := s.engine.clock.Now()
	s.shared.Lock()
	defer s.shared.Unlock()
	p := &s.shared.profile
	p.Traffic, p.lastActive = s.conn.Traffic(), now
	p.name, p.libraryName, p.libraryVersion = s.name, s.libraryName, s.libraryVersion
	p.lastCommand, p.requests = s.lastCommand, s.requests
	p.selected, p.protocol = s.selected, s.Out.Protocol()
	p.noEvict, p.noTouch = s.noEvict, s.tx.NoTouch
	p.tracker, p.broadcast = s.tracker, s.tracker != nil && s.tracker.broadcast
	p.queued, p.queuedSize, p.watched = -1, 0, s.watcher.Len()
	if m := s.multi; m != nil {
		p.queued, p.queuedSize = len(m.queue), m.size
	}
}

func (s *Session) profile() profile {
	s.shared.Lock()
	defer s.shared.Unlock()
	return s.shared.profile
}

// describe writes the session's line of CLIENT LIST.
func (s *Session) describe(line *strings.Builder, now time.Time) {
	p, backlog := s.profile(), s.conn.Backlog()
	remote, local := s.conn.Addresses()
	command, events := "NULL", "r"
	if p.lastCommand != nil {
		command = p.lastCommand.Name
	}
	if backlog.Bytes > 0 {
		events = "rw"
	}
	fmt.Fprintf(line, "id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d ",
		s.id, remote, local, s.conn.Descriptor(), p.name, secondsBetween(s.created, now), secondsBetween(p.lastActive, now), s.flagLetters(&p), p.selected)
	fmt.Fprintf(line, "sub=%d psub=%d ssub=%d multi=%d watch=%d ",
		s.subscriber.Count(pubsub.Channel), s.subscriber.Count(pubsub.Pattern), s.subscriber.Count(pubsub.Shard), p.queued, p.watched)
	// The fields that are always 0 measure buffers that only Redis has.
	fmt.Fprintf(line, "qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=%d omem=%d tot-mem=%d events=%s ",
		p.Unparsed, p.queuedSize, backlog.Chunks, backlog.Bytes, int64(p.Unparsed+backlog.Bytes)+p.queuedSize, events)
	fmt.Fprintf(line, "cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s io-thread=0 tot-net-in=%d tot-net-out=%d tot-cmds=%d\n",
		command, s.user().Name(), p.tracker.redirectID(), p.protocol, p.libraryName, p.libraryVersion, p.Received, backlog.Sent, p.requests)
}

func secondsBetween(from, to time.Time) int64 { return max(int64(to.Sub(from)/time.Second), 0) }

func (s *Session) flagLetters(p *profile) []byte {
	var letters []byte
	add := func(letter byte, set bool) {
		if set {
			letters = append(letters, letter)
		}
	}
	add('S', s.peer.isReplica.Load())
	add('M', s.peer.isPrimary.Load())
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

func (c *Call) replyWithClients(sessions ...*Session) error {
	if c.conn != nil {
		c.Show()
	}
	var lines strings.Builder
	now := c.engine.clock.Now()
	for _, s := range sessions {
		if s != nil && s.conn != nil {
			s.describe(&lines, now)
		}
	}
	c.reply.Verbatim("txt", lines.String())
	return nil
}

func clientInfo(c *Call) error { return c.replyWithClients(c.Session) }

func clientList(c *Call) error {
	switch options := c.args[2:]; {
	case len(options) == 0:
		return c.replyWithClients(c.engine.allSessions()...)
	case len(options) == 2 && is(options[0], "type"):
		filter, err := c.parseClientFilter(options[0], options[1])
		if err != nil {
			return err
		}
		return c.replyWithClients(c.engine.sessionsPassing(filter)...)
	case len(options) >= 2 && is(options[0], "id"):
		var sessions []*Session
		listed := map[int64]bool{}
		for _, arg := range options[1:] {
			id, err := parseInt(arg)
			if err != nil {
				return errors.New("ERR Invalid client ID")
			}
			if !listed[id] {
				listed[id], sessions = true, append(sessions, c.engine.session(id))
			}
		}
		return c.replyWithClients(sessions...)
	}
	return errSyntax
}

// clientFilter picks sessions for CLIENT LIST and CLIENT KILL.
type clientFilter func(*Session) bool

func (e *Engine) sessionsPassing(filters ...clientFilter) []*Session {
	return slices.DeleteFunc(e.allSessions(), func(s *Session) bool {
		return slices.ContainsFunc(filters, func(passes clientFilter) bool { return !passes(s) })
	})
}

func (c *Call) parseClientFilter(name, arg []byte) (clientFilter, error) {
	switch {
	case is(name, "id"):
		id, err := parseIntIn(arg, 1, math.MaxInt64, errors.New("ERR client-id should be greater than 0"))
		return func(s *Session) bool { return s.id == id }, err
	case is(name, "type"):
		class, known := config.ClientClassNamed(string(arg))
		if !known && !is(arg, "master") {
			return nil, fmt.Errorf("ERR Unknown client type '%s'", clip(arg, maxQuoted))
		}
		return func(s *Session) bool { return s.peer.isPrimary.Load() != known && (!known || s.class() == class) }, nil
	case is(name, "addr"):
		return func(s *Session) bool { remote, _ := s.conn.Addresses(); return remote == string(arg) }, nil
	case is(name, "laddr"):
		return func(s *Session) bool { _, local := s.conn.Addresses(); return local == string(arg) }, nil
	case is(name, "user"):
		account := c.engine.access.users.Find(string(arg))
		if account == nil {
			return nil, fmt.Errorf("ERR No such user '%s'", clip(arg, maxQuoted))
		}
		return func(s *Session) bool { return s.account.Load() == account }, nil
	case is(name, "maxage"):
		age, err := parseInt(arg)
		if err != nil {
			return nil, errors.New("ERR maxage is not an integer or out of range")
		}
		if age <= 0 {
			return nil, errors.New("ERR maxage should be greater than 0")
		}
		now := c.engine.clock.Now()
		return func(s *Session) bool { return secondsBetween(s.created, now) >= age }, nil
	case is(name, "skipme") && (is(arg, "yes") || is(arg, "no")):
		return func(s *Session) bool { return s != c.Session || is(arg, "no") }, nil
	}
	return nil, errSyntax
}

func clientKill(c *Call) error {
	if len(c.args) == 3 {
		atAddress, _ := c.parseClientFilter([]byte("addr"), c.args[2])
		if c.killClients(atAddress) == 0 {
			return errors.New("ERR No such client")
		}
		return c.replyOK()
	}

	// Of two filters with one name, the later counts.
	filters := map[string]clientFilter{"skipme": func(s *Session) bool { return s != c.Session }}
	for pair := range slices.Chunk(c.args[2:], 2) {
		if len(pair) < 2 {
			return errSyntax
		}
		filter, err := c.parseClientFilter(pair[0], pair[1])
		if err != nil {
			return err
		}
		filters[strings.ToLower(string(pair[0]))] = filter
	}
	return c.replyInt(c.killClients(slices.Collect(maps.Values(filters))...))
}

// killClients closes connections, the caller's own after its reply, and counts them.
func (c *Call) killClients(filters ...clientFilter) int {
	victims := c.engine.sessionsPassing(filters...)
	for _, s := range victims {
		s.end()
		if s == c.Session {
			c.closing = true
		} else {
			s.conn.Kill()
			s.unblock(nil)
		}
	}
	return len(victims)
}
