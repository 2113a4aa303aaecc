// Package notify turns a change to a key into keyspace notifications. The engine asks for
// each committed change's Class, and has it published if notify-keyspace-events names that.
package notify

import (
	"strconv"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// Class returns the class that a change is published under, or 0.
func Class(change keyspace.Change) config.Events {
	switch change.Event {
	case "":
		return 0
	case "del", "expire", "persist", "restore", "rename_from", "rename_to", "move_from", "move_to", "copy_to":
		return config.GenericEvents
	case "expired":
		return config.ExpiredEvents
	case "evicted":
		return config.EvictedEvents
	case "keymiss":
		return config.KeyMissEvents
	case "new":
		return config.NewKeyEvents
	case "overwritten":
		return config.OverwrittenEvents
	case "type_changed":
		return config.TypeChangedEvents
	}
	return eventsOfType[change.Type]
}

var eventsOfType = [...]config.Events{
	value.String: config.StringEvents, value.List: config.ListEvents, value.Set: config.SetEvents,
	value.ZSet: config.ZSetEvents, value.Hash: config.HashEvents, value.Stream: config.StreamEvents,
}

// Publish sends a change to the kinds of channel that events names.
func Publish(hub *pubsub.Hub, events config.Events, change keyspace.Change, offset int64) {
	publish := func(prefix string, subject, payload []byte) {
		var buffer [128]byte
		channel := strconv.AppendInt(append(buffer[:0], prefix...), int64(change.DB), 10)
		hub.Publish(pubsub.Channel, append(append(channel, "__:"...), subject...), payload, offset)
	}
	event := []byte(change.Event)
	if events&config.KeyspaceChannels != 0 {
		publish("__keyspace@", change.Key, event)
	}
	if events&config.KeyeventChannels != 0 {
		publish("__keyevent@", event, change.Key)
	}
}
