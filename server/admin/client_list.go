package admin

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/engine"
)

func (c call) replyWithClients(sessions ...*engine.Session) error {
	if c.IsClient() {
		c.PublishInfo()
	}
	var lines strings.Builder
	now := c.Engine.Clock.Now()
	for _, s := range sessions {
		if s != nil && s.IsClient() {
			s.Describe(&lines, now)
		}
	}
	c.Reply.Verbatim("txt", lines.String())
	return nil
}

func clientInfo(c call) error { return c.replyWithClients(c.Session) }

func clientList(c call) error {
	switch options := c.Args[2:]; {
	case len(options) == 0:
		return c.replyWithClients(c.Engine.Sessions()...)
	case len(options) == 2 && command.IsWord(options[0], "type"):
		filter, err := c.parseClientFilter(options[0], options[1])
		if err != nil {
			return err
		}
		return c.replyWithClients(sessionsPassing(c.Engine, filter)...)
	case len(options) >= 2 && command.IsWord(options[0], "id"):
		var sessions []*engine.Session
		listed := map[int64]bool{}
		for _, arg := range options[1:] {
			id, err := command.ParseInt(arg)
			if err != nil {
				return errors.New("ERR Invalid client ID")
			}
			if !listed[id] {
				listed[id], sessions = true, append(sessions, c.Engine.Session(id))
			}
		}
		return c.replyWithClients(sessions...)
	}
	return command.ErrSyntax
}

// clientFilter picks sessions for CLIENT LIST and CLIENT KILL.
type clientFilter func(*engine.Session) bool

func sessionsPassing(e *engine.Engine, filters ...clientFilter) []*engine.Session {
	return slices.DeleteFunc(e.Sessions(), func(s *engine.Session) bool {
		return slices.ContainsFunc(filters, func(passes clientFilter) bool { return !passes(s) })
	})
}

func (c call) parseClientFilter(name, arg []byte) (clientFilter, error) {
	switch {
	case command.IsWord(name, "id"):
		id, err := command.ParseIntIn(arg, 1, math.MaxInt64, errors.New("ERR client-id should be greater than 0"))
		return func(s *engine.Session) bool { return s.ID == id }, err
	case command.IsWord(name, "type"):
		class, known := config.ClientClassNamed(string(arg))
		if !known && !command.IsWord(arg, "master") {
			return nil, fmt.Errorf("ERR Unknown client type '%s'", command.Clip(arg, command.MaxQuoted))
		}
		return func(s *engine.Session) bool {
			return s.IsPrimary() != known && (!known || s.Class() == class)
		}, nil
	case command.IsWord(name, "addr"):
		return func(s *engine.Session) bool { remote, _ := s.Conn.Addresses(); return remote == string(arg) }, nil
	case command.IsWord(name, "laddr"):
		return func(s *engine.Session) bool { _, local := s.Conn.Addresses(); return local == string(arg) }, nil
	case command.IsWord(name, "user"):
		account := c.Engine.Users.Find(string(arg))
		if account == nil {
			return nil, fmt.Errorf("ERR No such user '%s'", command.Clip(arg, command.MaxQuoted))
		}
		return func(s *engine.Session) bool { return s.Account() == account }, nil
	case command.IsWord(name, "maxage"):
		age, err := command.ParseInt(arg)
		if err != nil {
			return nil, errors.New("ERR maxage is not an integer or out of range")
		}
		if age <= 0 {
			return nil, errors.New("ERR maxage should be greater than 0")
		}
		now := c.Engine.Clock.Now()
		return func(s *engine.Session) bool { return engine.SecondsBetween(s.Created, now) >= age }, nil
	case command.IsWord(name, "skipme") && (command.IsWord(arg, "yes") || command.IsWord(arg, "no")):
		return func(s *engine.Session) bool { return s != c.Session || command.IsWord(arg, "no") }, nil
	}
	return nil, command.ErrSyntax
}

func clientKill(c call) error {
	if len(c.Args) == 3 {
		atAddress, _ := c.parseClientFilter([]byte("addr"), c.Args[2])
		if c.killClients(atAddress) == 0 {
			return errors.New("ERR No such client")
		}
		return c.ReplyOK()
	}

	// Of two filters with one name, the later counts.
	filters := map[string]clientFilter{"skipme": func(s *engine.Session) bool { return s != c.Session }}
	for pair := range slices.Chunk(c.Args[2:], 2) {
		if len(pair) < 2 {
			return command.ErrSyntax
		}
		filter, err := c.parseClientFilter(pair[0], pair[1])
		if err != nil {
			return err
		}
		filters[strings.ToLower(string(pair[0]))] = filter
	}
	return c.ReplyInt(c.killClients(slices.Collect(maps.Values(filters))...))
}

// killClients closes connections, the caller's own after its reply, and counts them.
func (c call) killClients(filters ...clientFilter) int {
	victims := sessionsPassing(c.Engine, filters...)
	for _, s := range victims {
		if s == c.Session {
			s.Unlist()
			c.CloseAfterReply()
		} else {
			s.Kill()
		}
	}
	return len(victims)
}
