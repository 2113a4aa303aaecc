package hashes

import (
	"errors"
	"fmt"
	"math"

	"moonbase/server/command"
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
	when     command.ExpireConditions
	deadline int64
	// timed says that there is a deadline, PERSIST or KEEPTTL.
	timed bool
}

// parseOnlyFields reads a FIELDS clause that has nothing around it.
func parseOnlyFields(args [][]byte) ([][]byte, error) {
	if !command.IsWord(args[0], "fields") {
		return nil, errors.New("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	n, err := command.ParseIntIn(args[1], 1, math.MaxInt64, errFieldCount)
	if err == nil && n != int64(len(args)-2) {
		err = errors.New("ERR The `numfields` parameter must match the number of arguments")
	}
	return args[2:], err
}

// takeFields reads a count and as many groups of words, and returns the rest.
func (r *fieldRequest) takeFields(args [][]byte, group int, badCount error) (rest [][]byte, err error) {
	n, err := command.ParseIntIn(args[0], 1, math.MaxInt32, badCount)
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

func parseFieldDeadline(c *command.Call, arg []byte, unit command.TimeUnit) (int64, error) {
	n, err := command.ParseInt(arg)
	if err != nil {
		return 0, err
	}
	if n < 0 {
		return 0, errors.New("ERR invalid expire time, must be >= 0")
	}
	deadline, err := c.Deadline(n, unit)
	if deadline > maxFieldDeadline {
		err = command.ErrExpireTime(c.Spec)
	}
	return max(deadline, 1), err // Zero would mean none.
}

func errFieldArgument(arg []byte) error {
	return fmt.Errorf("ERR unknown argument: %s", command.Clip(arg, command.MaxQuoted))
}

// parseHexpire reads a time, and then a condition and the fields in any order.
func parseHexpire(c *command.Call, unit command.TimeUnit) (r fieldRequest, err error) {
	r.deadline, err = parseFieldDeadline(c, c.Args[2], unit)
	for rest := c.Args[3:]; err == nil && len(rest) > 0; {
		word := rest[0]
		switch rest = rest[1:]; {
		case command.IsWord(word, "nx"):
			r.when.NX = true
		case command.IsWord(word, "xx"):
			r.when.XX = true
		case command.IsWord(word, "gt"):
			r.when.GT = true
		case command.IsWord(word, "lt"):
			r.when.LT = true
		case !command.IsWord(word, "fields"):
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
	case w.NX && w.XX, w.GT && w.LT, (w.NX || w.XX) && (w.GT || w.LT):
		err = errors.New("ERR Multiple condition flags specified")
	}
	return r, err
}

// parseFieldOptions reads the options and fields of HGETEX or HSETEX, in any order.
// Their arity leaves no way to omit the fields without a fault.
func parseFieldOptions(c *command.Call, setting bool) (r fieldRequest, err error) {
	group, untimed, untimedName := 1, "persist", "PERSIST"
	if setting {
		group, untimed, untimedName = 2, "keepttl", "KEEPTTL"
	}
	for rest := c.Args[2:]; err == nil && len(rest) > 0; {
		word := rest[0]
		unit, isTime := command.ExpiryOption(word)
		isCondition := setting && (command.IsWord(word, "fnx") || command.IsWord(word, "fxx"))
		switch rest = rest[1:]; {
		case r.timed && (isTime || command.IsWord(word, untimed)):
			err = fmt.Errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", untimedName)
		case command.IsWord(word, untimed):
			r.timed = true
		case isTime && len(rest) == 0:
			err = errors.New("ERR missing expire time")
		case isTime:
			r.deadline, err = parseFieldDeadline(c, rest[0], unit)
			r.timed, rest = true, rest[1:]
		case isCondition && (r.when.NX || r.when.XX):
			err = errors.New("ERR Only one of FXX or FNX arguments can be specified")
		case isCondition && command.IsWord(word, "fnx"):
			r.when.NX = true
		case isCondition:
			r.when.XX = true
		case !command.IsWord(word, "fields"):
			err = errFieldArgument(word)
		case r.fields != nil:
			err = errFieldsTwice
		case len(rest) == 0:
			err = command.ErrArity(c.Spec)
		default:
			rest, err = r.takeFields(rest, group, errFieldCountValid)
		}
	}
	return r, err
}
