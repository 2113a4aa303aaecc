//go:build interop

package workload_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"moonbase/server/command"
	"moonbase/server/servertest"
	"moonbase/server/workload"
)

// Each write must announce what it does in Redis, and break the same WATCH.
func TestInteropEventsMatchRedis(t *testing.T) {
	t.Parallel()
	const steps = 3000
	options := append([]string{"--notify-keyspace-events", "EAnoc"}, smallNodes...)
	f := start(t, workload.Commands(func(cmd *command.Spec) bool { return redisHas(cmd) && isWrite(cmd) }), options...)
	f.Timeless = true
	f.Clock.Advance(time.Since(f.Clock.Now()))
	ours, theirs := observe(t, f.Addr), observe(t, servertest.StartRedis(t, options...).Addr)

	heard := 0
	defer func() { assert.Positive(t, heard) }()
	for step, failures := 0, 0; step < steps**scale && failures < *patience; step++ {
		r := f.Next()
		batch, at := settle(r)
		f.Clock.Advance(time.Millisecond)
		if batch == nil {
			continue
		}
		wantEvents, wantBroken := theirs.run(batch, at)
		events, broken := ours.run(batch, at)
		heard += len(events)
		if !slices.Contains(otherEvents, r.Command.Name) && !assert.Equal(t, wantEvents, events, batch) ||
			!slices.Contains(otherWatch, r.Command.Name) && !assert.Equal(t, wantBroken, broken, "WATCH after %v", batch) {
			failures++
		}
	}
}

// observer sees what a server's other clients would.
type observer struct{ writer, watcher, subscriber *servertest.Conn }

func observe(t *testing.T, addr string) observer {
	o := observer{servertest.Dial(t, addr), servertest.Dial(t, addr), servertest.Dial(t, addr)}
	o.subscriber.Do("PSUBSCRIBE", "*")
	return o
}

// run returns the events of the request at a place in batch, and whether it broke a WATCH.
func (o observer) run(batch requests, at int) (events []string, broken bool) {
	if at > 0 {
		transact(o.writer, batch[:at]...)
		eventsUntilNow(o.subscriber)
	}
	o.watcher.Do(append([]string{"WATCH"}, allKeys()...)...)
	transact(o.writer, batch[at])
	for _, event := range eventsUntilNow(o.subscriber) {
		parts := parse(event).items
		events = append(events, strings.TrimPrefix(parts[2].text, "__keyevent@")+" "+parts[3].text)
	}
	broken = transact(o.watcher, []string{"PING"})[0].text != "PONG"
	if len(batch) > at+1 {
		transact(o.writer, batch[at+1:]...)
		eventsUntilNow(o.subscriber)
	}
	return events, broken
}

func allKeys() (keys []string) {
	for _, family := range workload.Families {
		for i := range workload.KeysPerFamily {
			keys = append(keys, workload.Key(family, i))
		}
	}
	return keys
}
