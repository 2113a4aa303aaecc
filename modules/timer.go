package modules

import (
	"fmt"
	"math"
	"strings"
	"time"
	_ "time/tzdata" // So that a zone loads on a machine without zone files.

	"github.com/robfig/cron/v3"

	"moonbase/scripting"
)

// Timer is one version of a module's timer. It does not change.
type Timer struct {
	Name     string
	Module   string
	Callback *scripting.Callback

	every    int64         // In milliseconds. Zero if there is a schedule.
	schedule cron.Schedule // Works on wall-clock readings, which it is given as times in UTC.
	zone     *time.Location
}

// longestInterval is a century, in milliseconds.
const longestInterval = 100 * 365 * 24 * 3600e3

// declareTimer checks the table given to redis.register_timer.
func declareTimer(declaration scripting.Declaration) (*Timer, error) {
	f := readFields(declaration.Fields)
	t := &Timer{Name: f.name(validTaggedName, taggedNameRule), Callback: declaration.Callbacks["callback"]}
	required[scripting.LuaFunction](f, "callback", "a function")
	every, hasEvery := field[float64](f, "every", "a number of milliseconds")
	expression, hasCron := field[string](f, "cron", "a string")
	zone, hasZone := field[string](f, "timezone", "a string")
	switch {
	case hasEvery == hasCron:
		f.failf("give either 'every' or 'cron'")
	case hasCron:
		t.declareCron(f, strings.TrimSpace(expression), zone)
	case hasZone:
		f.failf("'timezone' needs 'cron'")
	case every < 1 || every > longestInterval || every != math.Trunc(every):
		f.failf("'every' must be a whole number of milliseconds, from 1 to a century")
	default:
		t.every = int64(every)
	}
	if err := f.finish(); err != nil {
		return nil, fmt.Errorf("%s: %w", subject("timer", t.Name), err)
	}
	return t, nil
}

func (t *Timer) declareCron(f *fields, expression, zone string) {
	var err error
	// "Local" would differ between a primary and its replicas.
	if t.zone, err = time.LoadLocation(zone); err != nil || t.zone == time.Local {
		f.failf("unknown 'timezone' %+.64q; use a name such as Asia/Shanghai", zone)
	}
	if strings.Contains(expression, "=") {
		f.failf("'cron' must not name a zone; use 'timezone'")
		return
	}
	t.schedule, err = cron.ParseStandard(strings.ToLower(expression))
	switch _, isInterval := t.schedule.(cron.ConstantDelaySchedule); {
	case err != nil:
		f.failf("'cron' is not valid: %.200s", err)
	case isInterval:
		f.failf("'cron' must not be an interval; use 'every'")
	case t.schedule.Next(time.Unix(0, 0).UTC()).IsZero():
		f.failf("'cron' names a time that never comes")
	}
}

// Next returns the first due time that is later than after. A timer with
// "every" is due at each multiple of its interval in Unix time.
func (t *Timer) Next(after time.Time) time.Time {
	if t.every > 0 {
		ms := after.UnixMilli()
		past := (ms%t.every + t.every) % t.every
		return time.UnixMilli(ms - past + t.every)
	}
	for wall := after.UTC().Add(t.offset(after)); ; {
		next := t.schedule.Next(wall)
		if next.IsZero() { // The library looks five years ahead, and 29 February can be eight away.
			wall = wall.AddDate(4, 0, 0)
			continue
		}
		if due := t.instant(next); due.After(after) {
			return due
		}
		wall = next // The clocks have gone back, and this reading has had its turn.
	}
}

// Latest returns the last due time that is later than after and no later than upTo, if there is one.
func (t *Timer) Latest(after, upTo time.Time) (time.Time, bool) {
	due := t.Next(after)
	if due.After(upTo) {
		return time.Time{}, false
	}
	// A binary search: nothing is due between end and upTo.
	for end := upTo; ; {
		next := t.Next(due)
		if next.After(upTo) {
			return due, true
		}
		middle := due.Add(end.Sub(due) / 2)
		if due = t.Next(middle); due.After(upTo) {
			due, end = next, middle
		}
	}
}

// instant returns when the zone's clocks first reach a reading. For one that
// summer time skips, that is the end of the gap.
func (t *Timer) instant(wall time.Time) time.Time {
	earlier, later := t.offset(wall.AddDate(0, 0, -1)), t.offset(wall.AddDate(0, 0, 1))
	for _, offset := range []time.Duration{earlier, later} {
		if at := wall.Add(-offset); t.offset(at) == offset {
			return at
		}
	}
	gapEnd, _ := wall.Add(-earlier).In(t.zone).ZoneBounds()
	return gapEnd
}

// offset is how far the zone's clocks are ahead of UTC at an instant.
func (t *Timer) offset(at time.Time) time.Duration {
	_, seconds := at.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}
