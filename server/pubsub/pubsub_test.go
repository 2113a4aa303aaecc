package pubsub

import (
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

type counter struct{ bytes, offset int64 }

func (c *counter) Deliver(m *Message, offset int64) {
	c.bytes, c.offset = c.bytes+int64(len(m.Bytes(true))), offset
}

func TestPublishAllocatesNothing(t *testing.T) {
	var hub Hub
	var received counter
	s := &Subscriber{Receiver: &received}
	channel := []byte("news")
	hub.Subscribe(s, Channel, channel)
	hub.Subscribe(s, Pattern, []byte("n*"))
	assert.Zero(t, testing.AllocsPerRun(10, func() { hub.Publish(Channel, channel, channel, 7) }))
	assert.EqualValues(t, 7, received.offset)
}

func TestLeaveEndsEverySubscription(t *testing.T) {
	var hub Hub
	leaver, stayer := &Subscriber{Receiver: new(counter)}, &Subscriber{Receiver: new(counter)}
	for kind := range kinds {
		for i := range 200 {
			hub.Subscribe(leaver, kind, []byte(strconv.Itoa(i)))
		}
		hub.Subscribe(stayer, kind, []byte("7"))
		assert.Equal(t, 200, hub.Count(kind))
	}
	hub.Leave(leaver)
	assert.False(t, leaver.Active())
	for kind := range kinds {
		assert.Equal(t, [][]byte{[]byte("7")}, hub.Names(kind))
		assert.Equal(t, 1, hub.Subscribers(kind, []byte("7")))
	}
}

func TestOnlyThoseWhoStayGetAMessage(t *testing.T) {
	var hub Hub
	random, channel := rand.New(rand.NewPCG(1, 2)), []byte("news")
	var all [9]Subscriber
	for i := range all {
		all[i].Receiver = new(counter)
	}
	for offset := range int64(500) {
		if s := &all[random.IntN(len(all))]; s.Active() {
			hub.Unsubscribe(s, Channel, channel)
		} else {
			hub.Subscribe(s, Channel, channel)
		}
		hub.Publish(Channel, channel, channel, offset+1)
		for i := range all {
			assert.Equal(t, all[i].Active(), all[i].Receiver.(*counter).offset == offset+1)
		}
	}
}

func BenchmarkPublishOnSeparateChannels(b *testing.B) {
	var hub Hub
	var channels atomic.Int64
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		channel := []byte("channel:" + strconv.FormatInt(channels.Add(1), 10))
		hub.Subscribe(&Subscriber{Receiver: new(counter)}, Channel, channel)
		for pb.Next() {
			hub.Publish(Channel, channel, channel, 0)
		}
	})
}
