package engine

import (
	"sync"
	"sync/atomic"

	"moonbase/datatypes/keyspace"
	"moonbase/server/config"
	"moonbase/server/notify"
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
	class := notify.Class(change)
	const asides = config.KeyMissEvents | config.NewKeyEvents | config.OverwrittenEvents | config.TypeChangedEvents
	if e.observers.trackers.Load() && class&asides == 0 {
		e.invalidate(tx, change)
	}
	if events := config.Events(e.observers.events.Load()); events&class != 0 && change.Key != nil {
		notify.Publish(&e.Hub, events, change, tx.Seen())
	}
}
