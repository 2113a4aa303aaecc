package engine

import (
	"strconv"
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/value"
	"moonbase/server/config"
	"moonbase/server/pubsub"
)

// observers says who wants to hear of changes to keys. While nobody does, the
// keyspace does not so much as note them.
type observers struct {
	mu       sync.Mutex // Orders changes to what follows.
	events   atomic.Uint32
	trackers atomic.Bool
}

func (e *Engine) openObservers() {
	e.updateObservers()
	config.NotifyKeyspaceEvents.Watch(e.Config, func(config.Events) error {
		e.updateObservers()
		return nil
	})
	config.TrackingTableMaxKeys.Watch(e.Config, func(limit int64) error {
		e.Tracking.Trim(limit)
		return nil
	})
}

// updateObservers is called after each change of notify-keyspace-events or of who tracks keys.
func (e *Engine) updateObservers() {
	const channels = config.KeyspaceChannels | config.KeyeventChannels
	o := &e.observers
	o.mu.Lock()
	defer o.mu.Unlock()
	events, trackers := config.NotifyKeyspaceEvents.In(e.Config), e.Tracking.Clients() > 0
	if events&channels == 0 || events&^channels == 0 {
		events = 0
	}
	o.events.Store(uint32(events))
	o.trackers.Store(trackers)
	e.Keyspace.SetObserved(events != 0 || trackers)
}

// observe is the keyspace's Observer.
func (e *Engine) observe(tx *keyspace.Tx, change keyspace.Change) {
	class := eventClass(change)
	const asides = config.KeyMissEvents | config.NewKeyEvents | config.OverwrittenEvents | config.TypeChangedEvents
	if e.observers.trackers.Load() && class&asides == 0 {
		e.invalidate(tx, change)
	}
	if events := config.Events(e.observers.events.Load()); events&class != 0 && change.Key != nil {
		e.notify(events, change, tx.Seen())
	}
}

// eventClass returns the class that a change is published under, or 0.
func eventClass(change keyspace.Change) config.Events {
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

func (e *Engine) notify(events config.Events, change keyspace.Change, offset int64) {
	publish := func(prefix string, subject, payload []byte) {
		var buffer [128]byte
		channel := strconv.AppendInt(append(buffer[:0], prefix...), int64(change.DB), 10)
		e.Hub.Publish(pubsub.Channel, append(append(channel, "__:"...), subject...), payload, offset)
	}
	event := []byte(change.Event)
	if events&config.KeyspaceChannels != 0 {
		publish("__keyspace@", change.Key, event)
	}
	if events&config.KeyeventChannels != 0 {
		publish("__keyevent@", event, change.Key)
	}
}
