package command

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"moonbase/datatypes/number"
)

// is reports whether arg is the lower-case word, in any letter case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if c-'A' < 26 {
			c |= 0x20
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

func parseInt(arg []byte) (int64, error) {
	n, ok := number.ParseInt(arg)
	if !ok {
		return 0, errNotInteger
	}
	return n, nil
}

// parseIntIn is parseInt with bounds. Any fault gives refusal, unless that is nil.
func parseIntIn(arg []byte, least, most int64, refusal error) (int64, error) {
	n, err := parseInt(arg)
	switch {
	case err == nil && least <= n && n <= most:
		return n, nil
	case refusal != nil:
		return 0, refusal
	case err != nil:
		return 0, err
	}
	return 0, fmt.Errorf("ERR value is out of range, value must between %d and %d", least, most)
}

// parseCount reads a number that cannot be negative.
func parseCount(arg []byte) (int64, error) { return parseIntIn(arg, 0, math.MaxInt64, errNotPositive) }

func parseFloat(arg []byte) (float64, error) {
	f, ok := number.ParseFloat(arg)
	if !ok {
		return 0, errNotFloat
	}
	return f, nil
}

// parseRange reads a start and a stop, which may count from the end.
func parseRange(startArg, stopArg []byte) (start, stop int64, err error) {
	if start, err = parseInt(startArg); err == nil {
		stop, err = parseInt(stopArg)
	}
	return start, stop, err
}

// clampRange turns an inclusive start and stop, which may count from the end,
// into indexes from first up to end within a collection.
func clampRange(start, stop int64, length int) (first, end int) {
	n := int64(length)
	if start < 0 {
		start = max(start+n, 0)
	}
	if stop < 0 {
		stop += n
	}
	if start > stop || start >= n {
		return 0, 0
	}
	return int(start), int(min(stop, n-1) + 1)
}

// parseDB reads the number of a database.
func (c *Call) parseDB(arg []byte) (int, error) {
	n, err := parseIntIn(arg, math.MinInt32, math.MaxInt32, nil)
	if err == nil && (n < 0 || int(n) >= c.engine.keyspace.Databases()) {
		err = errDBIndex
	}
	return int(n), err
}

// timeUnit says how a command gives a deadline.
type timeUnit struct {
	milliseconds int64
	absolute     bool
}

var (
	inSeconds      = timeUnit{1000, false}
	inMilliseconds = timeUnit{1, false}
	atSeconds      = timeUnit{1000, true}
	atMilliseconds = timeUnit{1, true}
)

// expiryOption reports whether arg is EX, PX, EXAT or PXAT, and with which unit.
func expiryOption(arg []byte) (timeUnit, bool) {
	switch {
	case is(arg, "ex"):
		return inSeconds, true
	case is(arg, "px"):
		return inMilliseconds, true
	case is(arg, "exat"):
		return atSeconds, true
	case is(arg, "pxat"):
		return atMilliseconds, true
	}
	return timeUnit{}, false
}

// deadline turns n units into Unix milliseconds, or refuses an overflow.
func (c *Call) deadline(n int64, unit timeUnit) (int64, error) {
	var base int64
	if !unit.absolute {
		base = c.tx.Now()
	}
	ms := n * unit.milliseconds
	if unit.milliseconds != 1 && (n > math.MaxInt64/1000 || n < math.MinInt64/1000) || ms > math.MaxInt64-base {
		return 0, errExpireTime(c.cmd)
	}
	return base + ms, nil
}

// parseTimeout reads the seconds that a command may block. Zero is for ever.
func (c *Call) parseTimeout(arg []byte) (time.Duration, error) {
	seconds, ok := number.ParseFloat(arg)
	if !ok {
		return 0, errors.New("ERR timeout is not a float or out of range")
	}
	ms := math.Ceil(seconds * 1000)
	if ms >= math.MaxInt64 {
		return 0, errTimeoutRange
	}
	return c.timeout(int64(max(ms, -1)))
}

var errTimeoutRange = errors.New("ERR timeout is out of range")

// timeout checks the milliseconds that a command may block.
func (c *Call) timeout(ms int64) (time.Duration, error) {
	switch {
	case ms < 0:
		return 0, errors.New("ERR timeout is negative")
	case ms > 0 && ms > math.MaxInt64-c.tx.Now():
		return 0, errTimeoutRange
	}
	return milliseconds(ms), nil
}

// milliseconds converts to a Duration, stopping at the longest one.
func milliseconds(ms int64) time.Duration {
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// decimal prints n as an argument. It is inlined, so the bytes can stay on the stack.
func decimal(n int64) []byte { return strconv.AppendInt(make([]byte, 0, 20), n, 10) }

// cloneArgs copies a request that must outlive the read buffer.
func cloneArgs(args [][]byte) [][]byte {
	clone, _ := appendArgs(make([][]byte, 0, len(args)), make([]byte, 0, argsSize(args)), args)
	return clone
}

// appendArgs copies args to the end of data, and appends the copies to list.
func appendArgs(list [][]byte, data []byte, args [][]byte) ([][]byte, []byte) {
	for _, arg := range args {
		start := len(data)
		data = append(data, arg...)
		list = append(list, data[start:len(data):len(data)])
	}
	return list, data
}

func argsSize(args [][]byte) (size int) {
	for _, arg := range args {
		size += len(arg)
	}
	return size
}
