package network

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyManyDifferentClientsAreACrowd(t *testing.T) {
	clients := make([]*conn, crowdSize)
	for i := range clients {
		clients[i] = new(conn)
	}
	var c crowd
	for range 100 {
		c.count(clients[1:], crowdWindow)
	}
	c.count(clients, 2*crowdWindow)
	assert.False(t, c.present, "one too few, however busy")
	c.count(clients, 3*crowdWindow)
	assert.True(t, c.present)
	c.count(clients, time.Second)
	assert.False(t, c.present, "the crowd has gone since")
}
