package modules

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting"
)

func newTimer(t *testing.T, fields map[string]any) *Timer {
	fields["name"], fields["callback"] = "t", scripting.LuaFunction{}
	timer, err := declareTimer(scripting.Declaration{Fields: fields})
	require.NoError(t, err)
	return timer
}

func TestDueTimes(t *testing.T) {
	for _, c := range []struct {
		cron, zone string
		times      []string // In UTC: a start, and the due times that follow.
	}{
		{"0 0 * * *", "Asia/Shanghai", []string{"2040-12-30 00:00", "2040-12-30 16:00", "2040-12-31 16:00"}},
		{"30 2 * * *", "America/New_York", []string{"2027-03-13 00:00", "2027-03-13 07:30", "2027-03-14 07:00", "2027-03-15 06:30"}},
		{"*/30 2,3 * * *", "America/New_York", []string{"2027-03-14 00:00", "2027-03-14 07:00", "2027-03-14 07:30", "2027-03-15 06:00"}},
		{"30 1 * * *", "America/New_York", []string{"2027-11-07 00:00", "2027-11-07 05:30", "2027-11-08 06:30"}},
		{"30 1 * * *", "America/New_York", []string{"2027-11-07 06:10", "2027-11-08 06:30"}},
		{"30 2 * * *", "Europe/Berlin", []string{"2027-10-30 12:00", "2027-10-31 00:30", "2027-11-01 01:30"}},
		{"@daily", "America/Santiago", []string{"2025-09-06 12:00", "2025-09-07 04:00", "2025-09-08 03:00"}},
		{"0 0 29 FEB *", "", []string{"2096-03-01 00:00", "2104-02-29 00:00"}},
	} {
		const layout = "2006-01-02 15:04"
		timer := newTimer(t, map[string]any{"cron": c.cron, "timezone": c.zone})
		at, err := time.Parse(layout, c.times[0])
		require.NoError(t, err)
		for _, want := range c.times[1:] {
			at = timer.Next(at)
			assert.Equal(t, want, at.UTC().Format(layout), "%s in %s", c.cron, c.zone)
		}
	}
}

func TestLatestDueTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, fields := range []map[string]any{{"every": 7e6}, {"cron": "*/20 2 * * 0,3", "timezone": "America/New_York"}} {
		timer := newTimer(t, fields)
		for range 100 {
			after := start.Add(time.Duration(random.IntN(30*24)) * time.Hour)
			upTo := after.Add(time.Duration(random.IntN(1000)) * 20 * time.Minute)
			var want time.Time
			for due := timer.Next(after); !due.After(upTo); due = timer.Next(due) {
				want = due
			}
			got, ok := timer.Latest(after, upTo)
			require.True(t, got.Equal(want) && ok != want.IsZero(), "%v: %v, not %v", fields, got, want)
		}
	}
	// Stepping through these would take years.
	got, _ := newTimer(t, map[string]any{"every": 2.0}).Latest(time.Unix(0, 0), time.UnixMilli(4e12+1))
	assert.EqualValues(t, 4e12, got.UnixMilli())
}

func FuzzCron(f *testing.F) {
	f.Add("*/7 1-3 29 2 *", uint32(1e9))
	f.Add("@weekly", uint32(0))
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		fields := map[string]any{"name": "t", "callback": scripting.LuaFunction{}, "cron": expression, "timezone": "Australia/Lord_Howe"}
		if timer, err := declareTimer(scripting.Declaration{Fields: fields}); err == nil {
			after := time.Unix(int64(seconds), 0)
			due := timer.Next(after)
			latest, ok := timer.Latest(after, due)
			require.True(t, due.After(after) && ok && latest.Equal(due))
		}
	})
}
