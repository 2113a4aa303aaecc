package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"moonbase/server/tracking"
)

// trackingOptions are the arguments of CLIENT TRACKING.
type trackingOptions struct {
	trackingMode
	noLoop   bool
	redirect *Session
	prefixes []string
}

func (c *Call) parseTrackingOptions(args [][]byte) (o trackingOptions, err error) {
	for i := 0; i < len(args); i++ {
		switch option, hasValue := args[i], i+1 < len(args); {
		case is(option, "redirect") && hasValue:
			if o.redirect != nil {
				return o, errors.New("ERR A client can only redirect to a single other client")
			}
			i++
			id, err := parseInt(args[i])
			if err != nil {
				return o, err
			}
			if o.redirect = c.engine.session(id); o.redirect == nil {
				return o, errors.New("ERR The client ID you want redirect to does not exist")
			}
		case is(option, "prefix") && hasValue:
			i++
			o.prefixes = append(o.prefixes, string(args[i]))
		case is(option, "bcast"):
			o.broadcast = true
		case is(option, "optin"):
			o.optIn = true
		case is(option, "optout"):
			o.optOut = true
		case is(option, "noloop"):
			o.noLoop = true
		default:
			return o, errSyntax
		}
	}
	return o, nil
}

// check returns the reason why the options cannot follow those of old, which may be nil.
func (o *trackingOptions) check(old *tracker) error {
	const turnOffFirst = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.broadcast && o.prefixes != nil:
		return errors.New("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.broadcast != o.broadcast:
		return errors.New("ERR You can't switch BCAST mode on/off" + turnOffFirst)
	case o.broadcast && (o.optIn || o.optOut):
		return errors.New("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.optIn && o.optOut:
		return errors.New("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (o.optIn && old.optOut || o.optOut && old.optIn):
		return errors.New("ERR You can't switch OPTIN/OPTOUT mode" + turnOffFirst)
	}
	var client *tracking.Client
	if old != nil {
		client = old.client
	}
	prefix, other, followed, found := tracking.Overlap(client, o.prefixes)
	if !found {
		return nil
	}
	which := "another provided"
	if followed {
		which = "an existing"
	}
	return fmt.Errorf("ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client must not overlap.",
		maxQuoted, prefix, which, maxQuoted, other)
}

func clientTracking(c *Call) error {
	options, err := c.parseTrackingOptions(c.args[3:])
	switch {
	case err != nil:
		return err
	case is(c.args[2], "off"):
		c.stopTracking()
		return c.replyOK()
	case !is(c.args[2], "on") || c.conn == nil:
		return errSyntax
	}
	if err := options.check(c.tracker); err != nil {
		return err
	}

	if c.tracker == nil {
		c.startTracking()
	}
	t := c.tracker
	t.trackingMode = options.trackingMode
	t.client.NoLoop.Store(options.noLoop)
	t.redirect.Store(options.redirect)
	t.brokenRedirect.Store(false)
	if t.broadcast {
		if options.prefixes == nil && !slices.Contains(t.client.Prefixes(), "") {
			options.prefixes = []string{""}
		}
		c.engine.tracking.Follow(t.client, options.prefixes)
	}
	return c.replyOK()
}

func clientCaching(c *Call) error {
	switch t, yes, no := c.tracker, is(c.args[2], "yes"), is(c.args[2], "no"); {
	case t == nil:
		return errors.New("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case yes && !t.optIn:
		return errors.New("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case no && !t.optOut:
		return errors.New("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case !yes && !no:
		return errSyntax
	}
	c.tracker.excepted = true
	return c.replyOK()
}

// endException ends the effect of CLIENT CACHING, which lasts for one request or
// transaction. Other CLIENT commands do not count.
func (s *Session) endException() {
	if s.multi == nil && (s.lastCommand == nil || !strings.HasPrefix(s.lastCommand.Name, "client|")) {
		s.tracker.excepted = false
	}
}

func clientGetRedir(c *Call) error {
	c.reply.Int(c.tracker.redirectID())
	return nil
}

func clientTrackingInfo(c *Call) error {
	flags, prefixes := []string{"off"}, []string(nil)
	if t := c.tracker; t != nil {
		flags, prefixes = t.flagNames(), t.client.Prefixes()
	}
	r := c.reply
	r.Map(3)
	r.BulkString("flags")
	r.Set(len(flags))
	for _, flag := range flags {
		r.BulkString(flag)
	}
	r.BulkString("redirect")
	r.Int(c.tracker.redirectID())
	r.BulkString("prefixes")
	r.Array(len(prefixes))
	for _, prefix := range prefixes {
		r.BulkString(prefix)
	}
	return nil
}

func (t *tracker) flagNames() []string {
	names := []string{"on"}
	add := func(name string, set bool) {
		if set {
			names = append(names, name)
		}
	}
	add("bcast", t.broadcast)
	add("optin", t.optIn)
	add("caching-yes", t.optIn && t.excepted)
	add("optout", t.optOut)
	add("caching-no", t.optOut && t.excepted)
	add("noloop", t.client.NoLoop.Load())
	add("broken_redirect", t.brokenRedirect.Load())
	return names
}
