package engine

import (
	"slices"
	"strings"

	"moonbase/server/tracking"
)

// endCachingOverride ends the effect of CLIENT CACHING, which lasts for one request or
// transaction. Other CLIENT commands do not count.
func (s *Session) endCachingOverride() {
	if s.multi == nil && (s.lastCommand == nil || !strings.HasPrefix(s.lastCommand.Name, "client|")) {
		s.tracker.cachingOverride = false
	}
}

func (t *tracker) flagNames() []string {
	names := []string{"on"}
	add := func(name string, set bool) {
		if set {
			names = append(names, name)
		}
	}
	add("bcast", t.Broadcast)
	add("optin", t.OptIn)
	add("caching-yes", t.OptIn && t.cachingOverride)
	add("optout", t.OptOut)
	add("caching-no", t.OptOut && t.cachingOverride)
	add("noloop", t.client.NoLoop.Load())
	add("broken_redirect", t.brokenRedirect.Load())
	return names
}

// StartTracking turns CLIENT TRACKING on, or changes its options.
func (s *Session) StartTracking(options tracking.Options, redirect *Session) error {
	var old tracker
	if s.tracker != nil {
		old.client, old.Mode = s.tracker.client, s.tracker.Mode
	}
	if err := options.Check(old.client, old.Mode); err != nil {
		return err
	}

	if s.tracker == nil {
		s.tracker = &tracker{session: s}
		s.tracker.client = s.Engine.Tracking.Open(s.tracker.send)
		s.Engine.updateObservers()
	}
	t := s.tracker
	t.Mode = options.Mode
	t.client.NoLoop.Store(options.NoLoop)
	t.redirect.Store(redirect)
	t.brokenRedirect.Store(false)
	if t.Broadcast {
		if options.Prefixes == nil && !slices.Contains(t.client.Prefixes(), "") {
			options.Prefixes = []string{""}
		}
		s.Engine.Tracking.Follow(t.client, options.Prefixes)
	}
	return nil
}

// Tracking describes the session's tracking. redirect is 0 if there is none, and -1 if tracking is off.
func (s *Session) Tracking() (mode tracking.Mode, flags, prefixes []string, redirect int64) {
	t := s.tracker
	if t == nil {
		return mode, []string{"off"}, nil, -1
	}
	return t.Mode, t.flagNames(), t.client.Prefixes(), t.redirectID()
}

// ExceptNextCommand implements CLIENT CACHING. Tracking must be on.
func (s *Session) ExceptNextCommand() { s.tracker.cachingOverride = true }
