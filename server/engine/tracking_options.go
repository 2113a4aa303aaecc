package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"moonbase/server/command"
	"moonbase/server/tracking"
)

// TrackingOptions are the arguments of CLIENT TRACKING.
type TrackingOptions struct {
	TrackingMode
	NoLoop   bool
	Redirect *Session
	Prefixes []string
}

// TrackingMode says which keys are tracked.
type TrackingMode struct {
	Broadcast, OptIn, OptOut bool
}

// check returns the reason why the options cannot follow those of old, which may be nil.
func (o *TrackingOptions) check(old *tracker) error {
	const turnOffFirst = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.Broadcast && o.Prefixes != nil:
		return errors.New("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.Broadcast != o.Broadcast:
		return errors.New("ERR You can't switch BCAST mode on/off" + turnOffFirst)
	case o.Broadcast && (o.OptIn || o.OptOut):
		return errors.New("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.OptIn && o.OptOut:
		return errors.New("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (o.OptIn && old.OptOut || o.OptOut && old.OptIn):
		return errors.New("ERR You can't switch OPTIN/OPTOUT mode" + turnOffFirst)
	}
	var client *tracking.Client
	if old != nil {
		client = old.client
	}
	prefix, other, followed, found := tracking.Overlap(client, o.Prefixes)
	if !found {
		return nil
	}
	which := "another provided"
	if followed {
		which = "an existing"
	}
	return fmt.Errorf("ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client must not overlap.",
		command.MaxQuoted, prefix, which, command.MaxQuoted, other)
}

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
func (s *Session) StartTracking(options TrackingOptions) error {
	if err := options.check(s.tracker); err != nil {
		return err
	}

	if s.tracker == nil {
		s.tracker = &tracker{session: s}
		s.tracker.client = s.Engine.Tracking.Open(s.tracker.send)
		s.Engine.updateObservers()
	}
	t := s.tracker
	t.TrackingMode = options.TrackingMode
	t.client.NoLoop.Store(options.NoLoop)
	t.redirect.Store(options.Redirect)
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
func (s *Session) Tracking() (mode TrackingMode, flags, prefixes []string, redirect int64) {
	t := s.tracker
	if t == nil {
		return mode, []string{"off"}, nil, -1
	}
	return t.TrackingMode, t.flagNames(), t.client.Prefixes(), t.redirectID()
}

// ExceptNextCommand implements CLIENT CACHING. Tracking must be on.
func (s *Session) ExceptNextCommand() { s.tracker.cachingOverride = true }
