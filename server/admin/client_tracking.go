package admin

import (
	"errors"

	"moonbase/server/command"
	"moonbase/server/engine"
	"moonbase/server/tracking"
)

func (c call) parseTrackingOptions(args [][]byte) (o tracking.Options, redirect *engine.Session, err error) {
	for i := 0; i < len(args); i++ {
		switch option, hasValue := args[i], i+1 < len(args); {
		case command.IsWord(option, "redirect") && hasValue:
			if redirect != nil {
				return o, redirect, errors.New("ERR A client can only redirect to a single other client")
			}
			i++
			id, err := command.ParseInt(args[i])
			if err != nil {
				return o, redirect, err
			}
			if redirect = c.Engine.Session(id); redirect == nil {
				return o, redirect, errors.New("ERR The client ID you want redirect to does not exist")
			}
		case command.IsWord(option, "prefix") && hasValue:
			i++
			o.Prefixes = append(o.Prefixes, string(args[i]))
		case command.IsWord(option, "bcast"):
			o.Broadcast = true
		case command.IsWord(option, "optin"):
			o.OptIn = true
		case command.IsWord(option, "optout"):
			o.OptOut = true
		case command.IsWord(option, "noloop"):
			o.NoLoop = true
		default:
			return o, redirect, command.ErrSyntax
		}
	}
	return o, redirect, nil
}

func clientTracking(c call) error {
	options, redirect, err := c.parseTrackingOptions(c.Args[3:])
	switch {
	case err != nil:
		return err
	case command.IsWord(c.Args[2], "off"):
		c.StopTracking()
		return c.ReplyOK()
	case !command.IsWord(c.Args[2], "on") || !c.IsClient():
		return command.ErrSyntax
	}
	if err := c.StartTracking(options, redirect); err != nil {
		return err
	}
	return c.ReplyOK()
}

func clientCaching(c call) error {
	t, _, _, redirect := c.Tracking()
	switch yes, no := command.IsWord(c.Args[2], "yes"), command.IsWord(c.Args[2], "no"); {
	case redirect < 0:
		return errors.New("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case yes && !t.OptIn:
		return errors.New("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case no && !t.OptOut:
		return errors.New("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case !yes && !no:
		return command.ErrSyntax
	}
	c.ExceptNextCommand()
	return c.ReplyOK()
}

func clientGetRedir(c call) error {
	_, _, _, redirect := c.Tracking()
	c.Reply.Int(redirect)
	return nil
}

func clientTrackingInfo(c call) error {
	_, flags, prefixes, redirect := c.Tracking()
	r := c.Reply
	r.Map(3)
	r.BulkString("flags")
	r.Set(len(flags))
	for _, flag := range flags {
		r.BulkString(flag)
	}
	r.BulkString("redirect")
	r.Int(redirect)
	r.BulkString("prefixes")
	r.Array(len(prefixes))
	for _, prefix := range prefixes {
		r.BulkString(prefix)
	}
	return nil
}
