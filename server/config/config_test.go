package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOptions(t *testing.T) {
	c := New()
	require.NoError(t, c.SetArgs(strings.Fields("--PORT 7 --bind 127.0.0.2 -::1 --lua-time-limit 9 --proto-max-bulk-len 10M --appendonly NO")))
	assert.EqualValues(t, 7, Port.In(c))
	assert.Equal(t, []string{"127.0.0.2", "-::1"}, Bind.In(c))
	assert.EqualValues(t, 9, BusyReplyThreshold.In(c))
	assert.EqualValues(t, 10_000_000, ProtoMaxBulkLen.In(c))
	assert.False(t, AppendOnly.In(c))
}

func TestBadOptionIsNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--nosuch 1":                 "nosuch",
		"--port":                     "port",
		"--port 1 2":                 "port",
		"--port 70000":               "between 0 and 65535",
		"--appendfsync often":        "always, everysec, no",
		"--proto-max-bulk-len 10 tb": "proto-max-bulk-len",
		"--proto-max-bulk-len 10tb":  "memory value",
	} {
		assert.ErrorContains(t, New().SetArgs(strings.Fields(args)), want)
	}
}

func TestUpdateIsAllOrNothing(t *testing.T) {
	c := New()
	var applied int64
	BusyReplyThreshold.Watch(c, func(ms int64) error {
		applied = ms
		return nil
	})
	ScriptUndoLimit.Watch(c, func(limit int64) error {
		if limit == 1<<20 {
			return errors.New("refused")
		}
		return nil
	})
	for _, bad := range []Change{{ScriptUndoLimit.Row, "1mb"}, {ScriptUndoLimit.Row, "x"}, {Port.Row, "1"}} {
		i, err := c.Update(Change{BusyReplyThreshold.Row, "1"}, bad)
		assert.Error(t, err)
		assert.Equal(t, 1, i)
		assert.EqualValues(t, 5000, BusyReplyThreshold.In(c))
		assert.EqualValues(t, 5000, applied)
	}
}
