package command

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/number"
	"moonbase/datatypes/str"
)

// IsWord reports whether arg is the lower-case word, in any letter case.
func IsWord(arg []byte, word string) bool {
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

// ParseInt reads a 64-bit integer, or returns ErrNotInteger.
func ParseInt(arg []byte) (int64, error) {
	n, ok := number.ParseInt(arg)
	if !ok {
		return 0, ErrNotInteger
	}
	return n, nil
}

// ParseIntIn is ParseInt with bounds. Any fault gives refusal, unless that is nil.
func ParseIntIn(arg []byte, least, most int64, refusal error) (int64, error) {
	n, err := ParseInt(arg)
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

// ParseCount reads a number that cannot be negative.
func ParseCount(arg []byte) (int64, error) { return ParseIntIn(arg, 0, math.MaxInt64, ErrNotPositive) }

// ParseFloat reads a number, or returns ErrNotFloat.
func ParseFloat(arg []byte) (float64, error) {
	f, ok := number.ParseFloat(arg)
	if !ok {
		return 0, ErrNotFloat
	}
	return f, nil
}

// ParseRange reads a start and a stop, which may count from the end.
func ParseRange(startArg, stopArg []byte) (start, stop int64, err error) {
	if start, err = ParseInt(startArg); err == nil {
		stop, err = ParseInt(stopArg)
	}
	return start, stop, err
}

// ClampRange turns an inclusive start and stop, which may count from the end,
// into indexes from first up to end within a collection.
func ClampRange(start, stop int64, length int) (first, end int) {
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

// ParseDB reads the number of a database.
func (c *Call) ParseDB(arg []byte) (int, error) {
	n, err := ParseIntIn(arg, math.MinInt32, math.MaxInt32, nil)
	if err == nil && (n < 0 || int(n) >= c.Tx.Databases()) {
		err = ErrDBIndex
	}
	return int(n), err
}

// TimeUnit says how a command gives a deadline.
type TimeUnit struct {
	Milliseconds int64
	Absolute     bool
}

// The units of EX, PX, EXAT and PXAT.
var (
	InSeconds      = TimeUnit{1000, false}
	InMilliseconds = TimeUnit{1, false}
	AtSeconds      = TimeUnit{1000, true}
	AtMilliseconds = TimeUnit{1, true}
)

// ExpiryOption reports whether arg is EX, PX, EXAT or PXAT, and with which unit.
func ExpiryOption(arg []byte) (TimeUnit, bool) {
	switch {
	case IsWord(arg, "ex"):
		return InSeconds, true
	case IsWord(arg, "px"):
		return InMilliseconds, true
	case IsWord(arg, "exat"):
		return AtSeconds, true
	case IsWord(arg, "pxat"):
		return AtMilliseconds, true
	}
	return TimeUnit{}, false
}

// Deadline turns n units into Unix milliseconds, or refuses an overflow.
func (c *Call) Deadline(n int64, unit TimeUnit) (int64, error) {
	var base int64
	if !unit.Absolute {
		base = c.Tx.Now()
	}
	ms := n * unit.Milliseconds
	if unit.Milliseconds != 1 && (n > math.MaxInt64/1000 || n < math.MinInt64/1000) || ms > math.MaxInt64-base {
		return 0, ErrExpireTime(c.Spec)
	}
	return base + ms, nil
}

// ParseTimeout reads the seconds that a command may block. Zero is for ever.
func (c *Call) ParseTimeout(arg []byte) (time.Duration, error) {
	seconds, ok := number.ParseFloat(arg)
	if !ok {
		return 0, errors.New("ERR timeout is not a float or out of range")
	}
	ms := math.Ceil(seconds * 1000)
	if ms >= math.MaxInt64 {
		return 0, errTimeoutRange
	}
	return c.Timeout(int64(max(ms, -1)))
}

var errTimeoutRange = errors.New("ERR timeout is out of range")

// Timeout checks the milliseconds that a command may block.
func (c *Call) Timeout(ms int64) (time.Duration, error) {
	switch {
	case ms < 0:
		return 0, errors.New("ERR timeout is negative")
	case ms > 0 && ms > math.MaxInt64-c.Tx.Now():
		return 0, errTimeoutRange
	}
	return Milliseconds(ms), nil
}

// Milliseconds converts to a Duration, stopping at the longest one.
func Milliseconds(ms int64) time.Duration {
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Decimal prints n as an argument. It is inlined, so the bytes can stay on the stack.
func Decimal(n int64) []byte { return strconv.AppendInt(make([]byte, 0, 20), n, 10) }

// CloneArgs copies a request that must outlive the read buffer.
func CloneArgs(args [][]byte) [][]byte {
	clone, _ := AppendArgs(make([][]byte, 0, len(args)), make([]byte, 0, ArgsSize(args)), args)
	return clone
}

// AppendArgs copies args to the end of data, and appends the copies to list.
func AppendArgs(list [][]byte, data []byte, args [][]byte) ([][]byte, []byte) {
	for _, arg := range args {
		start := len(data)
		data = append(data, arg...)
		list = append(list, data[start:len(data):len(data)])
	}
	return list, data
}

// ArgsSize adds up the lengths of args.
func ArgsSize(args [][]byte) (size int) {
	for _, arg := range args {
		size += len(arg)
	}
	return size
}

// AsStrings copies args as strings.
func AsStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

// OptionalInt reads a subcommand's only argument, if it has one.
func (c *Call) OptionalInt(otherwise int64) (int64, error) {
	switch len(c.Args) {
	case 2:
		return otherwise, nil
	case 3:
		return ParseInt(c.Args[2])
	}
	return 0, ErrSubcommandSyntax(c.Args)
}

// IsFlushMode reports whether options is nothing, SYNC or ASYNC. All mean the
// same: the data is gone at once, and the collector frees it later.
func IsFlushMode(options [][]byte) bool {
	return len(options) == 0 || len(options) == 1 && (IsWord(options[0], "sync") || IsWord(options[0], "async"))
}

// StringOf returns the bytes of a key that holds a string.
func StringOf(it keyspace.Item) []byte {
	s := str.String(it.Value())
	return s.Bytes()
}

// AddInts returns the sum, and whether it fits.
func AddInts(a, b int64) (sum int64, ok bool) { return a + b, (a+b < a) == (b < 0) }

// CSpace is the white space that C's strtod skips before a number.
const CSpace = " \t\n\v\f\r"

// DatabaseArgs lists the numbers among args, for Spec.Databases. The handler refuses the rest.
func DatabaseArgs(args ...[]byte) (databases []int) {
	for _, arg := range args {
		if db, err := ParseInt(arg); err == nil {
			databases = append(databases, int(db))
		}
	}
	return databases
}
