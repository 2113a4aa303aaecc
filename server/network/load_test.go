package network

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyManyDifferentClientsCountAsMany(t *testing.T) {
	clients := make([]*conn, minClientsToCoalesce)
	for i := range clients {
		clients[i] = new(conn)
	}
	var c loadDetector
	for range 100 {
		c.observe(clients[1:], loadWindow)
	}
	c.observe(clients, 2*loadWindow)
	assert.False(t, c.manyClients, "one too few, however busy")
	c.observe(clients, 3*loadWindow)
	assert.True(t, c.manyClients)
	c.observe(clients, time.Second)
	assert.False(t, c.manyClients, "the clients have gone since")
}
