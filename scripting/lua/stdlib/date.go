package stdlib

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

// clock gives os.time and os.date the present. Both work in UTC, so that every server agrees.
type clock func() time.Time

// lastSecond is the end of the year 9999. A later time is mostly one in milliseconds.
const lastSecond = 253402300799

// time is os.time([date]).
func (now clock) time(s *vm.State) int {
	if vm.IsNil(s.Arg(1)) {
		return s.Return(s.Int(int(now().Unix())))
	}
	const required = -1
	date := s.CheckTable(1)
	field := func(name string, fallback int) int {
		v := s.Index(date, vm.String(name))
		n, isNumber := vm.ToNumber(v)
		switch {
		case vm.IsNil(v) && fallback == required:
			s.Errorf("field '%s' missing in date table", name)
		case vm.IsNil(v):
			return fallback
		case !isNumber || !(math.Abs(n) <= math.MaxInt32):
			s.Errorf("field '%s' is not a number in range", name)
		}
		return int(n)
	}
	year, month, day := field("year", required), time.Month(field("month", required)), field("day", required)
	return s.Return(s.Int(int(time.Date(year, month, day, field("hour", 12), field("min", 0), field("sec", 0), 0, time.UTC).Unix())))
}

// date is os.date([format [, seconds]]).
func (now clock) date(s *vm.State) int {
	var t time.Time
	if vm.IsNil(s.Arg(2)) {
		t = now().UTC()
	} else if seconds := s.CheckNumber(2); math.Abs(seconds) <= lastSecond {
		t = time.Unix(int64(math.Floor(seconds)), 0).UTC()
	} else {
		s.ArgError(2, "must be in seconds, and before the year 10000")
	}
	format := strings.TrimPrefix(s.OptString(1, "%c"), "!")
	if format == "*t" {
		return s.Return(dateTable(s, t))
	}
	out := strbuf.New(s)
	for {
		s.Tick(4)
		plain, rest, found := strings.Cut(format, "%")
		if out.Add(plain); !found {
			return s.Return(out.Finish())
		}
		letter := rest[:min(len(rest), 1)]
		text, known := datePart(t, letter)
		if !known {
			s.ArgError(1, fmt.Sprintf("invalid conversion specifier %+q", "%"+letter))
		}
		out.Add(text)
		format = rest[1:]
	}
}

func dateTable(s *vm.State, t time.Time) *vm.Table {
	table := s.NewTable(0, 9)
	values := [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), int(t.Weekday()) + 1, t.YearDay()}
	for i, name := range [...]string{"year", "month", "day", "hour", "min", "sec", "wday", "yday"} {
		s.SetField(table, name, s.Int(values[i]))
	}
	s.SetField(table, "isdst", vm.False)
	return table
}

// dateLayouts has Go's layout for each of strftime's conversions that has one.
var dateLayouts = map[string]string{
	"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "c": time.ANSIC, "d": "02", "D": "01/02/06", "e": "_2",
	"F": time.DateOnly, "h": "Jan", "H": "15", "I": "03", "j": "002", "m": "01", "M": "04", "n": "\n", "p": "PM",
	"r": "03:04:05 PM", "R": "15:04", "S": "05", "t": "\t", "T": time.TimeOnly, "x": "01/02/06", "X": time.TimeOnly,
	"y": "06", "Y": "2006", "z": "-0700", "Z": "MST", "%": "%",
}

// datePart does one conversion of strftime, in the C locale.
func datePart(t time.Time, letter string) (text string, known bool) {
	if layout, ok := dateLayouts[letter]; ok {
		return t.Format(layout), true
	}
	isoYear, isoWeek := t.ISOWeek()
	sinceSunday, sinceMonday := int(t.Weekday()), int(t.Weekday()+6)%7
	if n, ok := map[string]int{"G": isoYear, "s": int(t.Unix()), "u": sinceMonday + 1, "w": sinceSunday}[letter]; ok {
		return strconv.Itoa(n), true
	}
	n, known := map[string]int{
		"C": t.Year() / 100, "g": isoYear % 100, "V": isoWeek,
		"U": (t.YearDay() + 6 - sinceSunday) / 7, "W": (t.YearDay() + 6 - sinceMonday) / 7,
	}[letter]
	return fmt.Sprintf("%02d", n), known
}
