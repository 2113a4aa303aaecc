package command

import (
	"errors"
	"fmt"
	"math"
)

// This file parses the hash commands that have a FIELDS clause. Redis has three
// sets of rules and messages for them, and so there are three parsers.

// maxFieldDeadline is the latest that Redis can store, in Unix milliseconds.
const maxFieldDeadline = 1<<46 - 1

var (
	errFieldCount      = errors.New("ERR Number of fields must be a positive integer")
	errFieldCountZero  = errors.New("ERR Parameter `numFields` should be greater than 0")
	errFieldCountValid = errors.New("ERR invalid number of fields")
	errFieldsTwice     = errors.New("ERR FIELDS keyword specified multiple times")
)

// fieldRequest is the arguments after the key.
type fieldRequest struct {
	// fields alternate with their values in HSETEX.
	fields [][]byte
	// when has FNX and FXX too, as nx and xx.
	when     expireConditions
	deadline int64
	// timed says that there is a deadline, PERSIST or KEEPTTL.
	timed bool
}

// parseOnlyFields reads a FIELDS clause that has nothing around it.
func parseOnlyFields(args [][]byte) ([][]byte, error) {
	if !is(args[0], "fields") {
		return nil, errors.New("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	n, err := parseIntIn(args[1], 1, math.MaxInt64, errFieldCount)
	if err == nil && n != int64(len(args)-2) {
		err = errors.New("ERR The `numfields` parameter must match the number of arguments")
	}
	return args[2:], err
}

// takeFields reads a count and as many groups of words, and returns the rest.
func (r *fieldRequest) takeFields(args [][]byte, group int, badCount error) (rest [][]byte, err error) {
	n, err := parseIntIn(args[0], 1, math.MaxInt32, badCount)
	if err != nil {
		return nil, err
	}
	end := 1 + int(n)*group
	if end > len(args) {
		return nil, errors.New("ERR wrong number of arguments")
	}
	r.fields = args[1:end]
	return args[end:], nil
}

func (c *Call) parseFieldDeadline(arg []byte, unit timeUnit) (int64, error) {
	n, err := parseInt(arg)
	if err != nil {
		return 0, err
	}
	if n < 0 {
		return 0, errors.New("ERR invalid expire time, must be >= 0")
	}
	deadline, err := c.deadline(n, unit)
	if deadline > maxFieldDeadline {
		err = errExpireTime(c.cmd)
	}
	return max(deadline, 1), err // Zero would mean none.
}

func errFieldArgument(arg []byte) error {
	return fmt.Errorf("ERR unknown argument: %s", clip(arg, maxQuoted))
}

// parseHexpire reads a time, and then a condition and the fields in any order.
func (c *Call) parseHexpire(unit timeUnit) (r fieldRequest, err error) {
	r.deadline, err = c.parseFieldDeadline(c.args[2], unit)
	for rest := c.args[3:]; err == nil && len(rest) > 0; {
		word := rest[0]
		switch rest = rest[1:]; {
		case is(word, "nx"):
			r.when.nx = true
		case is(word, "xx"):
			r.when.xx = true
		case is(word, "gt"):
			r.when.gt = true
		case is(word, "lt"):
			r.when.lt = true
		case !is(word, "fields"):
			err = errFieldArgument(word)
		case r.fields != nil:
			err = errFieldsTwice
		case len(rest) < 2:
			err = errors.New("ERR FIELDS requires at least numfields and one field argument")
		default:
			rest, err = r.takeFields(rest, 1, errFieldCountZero)
		}
	}
	switch w := r.when; {
	case err != nil:
	case r.fields == nil:
		err = errors.New("ERR missing FIELDS argument")
	case w.nx && w.xx, w.gt && w.lt, (w.nx || w.xx) && (w.gt || w.lt):
		err = errors.New("ERR Multiple condition flags specified")
	}
	return r, err
}

// parseFieldOptions reads the options and fields of HGETEX or HSETEX, in any order.
// Their arity leaves no way to omit the fields without a fault.
func (c *Call) parseFieldOptions(setting bool) (r fieldRequest, err error) {
	group, untimed, untimedName := 1, "persist", "PERSIST"
	if setting {
		group, untimed, untimedName = 2, "keepttl", "KEEPTTL"
	}
	for rest := c.args[2:]; err == nil && len(rest) > 0; {
		word := rest[0]
		unit, isTime := expiryOption(word)
		isCondition := setting && (is(word, "fnx") || is(word, "fxx"))
		switch rest = rest[1:]; {
		case r.timed && (isTime || is(word, untimed)):
			err = fmt.Errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", untimedName)
		case is(word, untimed):
			r.timed = true
		case isTime && len(rest) == 0:
			err = errors.New("ERR missing expire time")
		case isTime:
			r.deadline, err = c.parseFieldDeadline(rest[0], unit)
			r.timed, rest = true, rest[1:]
		case isCondition && (r.when.nx || r.when.xx):
			err = errors.New("ERR Only one of FXX or FNX arguments can be specified")
		case isCondition && is(word, "fnx"):
			r.when.nx = true
		case isCondition:
			r.when.xx = true
		case !is(word, "fields"):
			err = errFieldArgument(word)
		case r.fields != nil:
			err = errFieldsTwice
		case len(rest) == 0:
			err = errArity(c.cmd)
		default:
			rest, err = r.takeFields(rest, group, errFieldCountValid)
		}
	}
	return r, err
}
