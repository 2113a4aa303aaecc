package tracking

import (
	"errors"
	"fmt"
)

// Options are the arguments of CLIENT TRACKING, less REDIRECT.
type Options struct {
	Mode
	NoLoop   bool
	Prefixes []string
}

// Mode says which keys are tracked.
type Mode struct {
	Broadcast, OptIn, OptOut bool
}

// Check returns the reason why a client in the mode old cannot take the options. c is nil if it does not track yet.
func (o *Options) Check(c *Client, old Mode) error {
	const turnOffFirst = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.Broadcast && o.Prefixes != nil:
		return errors.New("ERR PREFIX option requires BCAST mode to be enabled")
	case c != nil && old.Broadcast != o.Broadcast:
		return errors.New("ERR You can't switch BCAST mode on/off" + turnOffFirst)
	case o.Broadcast && (o.OptIn || o.OptOut):
		return errors.New("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.OptIn && o.OptOut:
		return errors.New("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case o.OptIn && old.OptOut || o.OptOut && old.OptIn:
		return errors.New("ERR You can't switch OPTIN/OPTOUT mode" + turnOffFirst)
	}
	prefix, other, followed, found := Overlap(c, o.Prefixes)
	if !found {
		return nil
	}
	which := "another provided"
	if followed {
		which = "an existing"
	}
	return fmt.Errorf("ERR Prefix '%.128s' overlaps with %s prefix '%.128s'. Prefixes for a single client must not overlap.", prefix, which, other)
}
