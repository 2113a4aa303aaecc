package strings

import (
	"bytes"
	"errors"

	"moonbase/datatypes/bitmap"
	"moonbase/datatypes/number"
	"moonbase/datatypes/str"
	"moonbase/server/command"
)

func bitfieldCommands() []*command.Spec {
	const operation = "GET encoding offset|[OVERFLOW <WRAP|SAT|FAIL>] <SET encoding offset value|INCRBY encoding offset increment>"
	return command.Group("bitmap", []*command.Spec{
		{Name: "bitfield", Arity: -2, Flags: command.Write | command.DenyOOM, Keys: varyingKey(command.RW|command.Access|command.Update, bitfieldKeyFlags), Since: "3.2.0",
			Syntax:  "key [<" + operation + "> [<" + operation + "> ...]]",
			Summary: "Reads, writes and adds to integers of any width within a string.", Run: bitfieldCommand},
		{Name: "bitfield_ro", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.RO | command.Access), Since: "6.0.0",
			Syntax:  "key [GET encoding offset [GET encoding offset ...]]",
			Summary: "Reads integers of any width within a string.", Run: bitfieldCommand},
	})
}

// bitfieldKeyFlags asks for no right to write if every step is a GET.
func bitfieldKeyFlags(args [][]byte) command.KeyFlags {
	for rest := args[2:]; len(rest) > 0; {
		switch {
		case len(rest) >= 3 && command.IsWord(rest[0], "get"):
			rest = rest[3:]
		case len(rest) >= 2 && command.IsWord(rest[0], "overflow"):
			rest = rest[2:]
		default:
			return command.RW | command.Access | command.Update
		}
	}
	return command.RO | command.Access
}

// bitfieldStep is one GET, SET or INCRBY.
type bitfieldStep struct {
	field    bitmap.Field
	set, add bool
	operand  int64
	// With neither saturate nor fail, a result that does not fit wraps around.
	saturate, fail bool
}

func (step *bitfieldStep) writes() bool { return step.set || step.add }

// parseBitfieldSteps appends the request's steps.
func parseBitfieldSteps(c *command.Call, steps []bitfieldStep) (_ []bitfieldStep, err error) {
	var step bitfieldStep
	for rest := c.Args[2:]; len(rest) > 0; {
		step.set, step.add = command.IsWord(rest[0], "set"), command.IsWord(rest[0], "incrby")
		switch {
		case command.IsWord(rest[0], "overflow") && len(rest) > 1:
			step.saturate, step.fail = command.IsWord(rest[1], "sat"), command.IsWord(rest[1], "fail")
			if !step.saturate && !step.fail && !command.IsWord(rest[1], "wrap") {
				return nil, errors.New("ERR Invalid OVERFLOW type specified")
			}
			rest = rest[2:]
			continue
		case command.IsWord(rest[0], "get") && len(rest) > 2:
			step.field, err = parseBitfield(c, rest[1], rest[2])
			rest = rest[3:]
		case step.writes() && len(rest) > 3:
			if step.field, err = parseBitfield(c, rest[1], rest[2]); err == nil {
				step.operand, err = command.ParseInt(rest[3])
			}
			rest = rest[4:]
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// parseBitfield reads a type such as i16, and an offset in bits or, after "#", in fields.
func parseBitfield(c *command.Call, encoding, offset []byte) (field bitmap.Field, err error) {
	var width int64
	if len(encoding) > 0 && (encoding[0] == 'i' || encoding[0] == 'u') {
		field.Signed = encoding[0] == 'i'
		width, _ = number.ParseInt(encoding[1:])
	}
	if width < 1 || width > 64 || width == 64 && !field.Signed {
		return field, errors.New("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	field.Width = int(width)
	unit := 1
	if index, ok := bytes.CutPrefix(offset, []byte("#")); ok {
		offset, unit = index, field.Width
	}
	field.Offset, err = parseBitOffset(c, offset, unit)
	return field, err
}

func bitfieldCommand(c *command.Call) error {
	steps, err := parseBitfieldSteps(c, make([]bitfieldStep, 0, 8))
	if err != nil {
		return err
	}
	writes := false
	for i := range steps {
		writes = writes || steps[i].writes()
	}
	if !writes {
		b, _, err := c.DB.String(c.Args[1])
		if err != nil {
			return err
		}
		return runBitfieldSteps(c, &str.String{Packed: b}, steps)
	}
	if !c.Spec.Has(command.Write) {
		return errors.New("ERR BITFIELD_RO only supports the GET subcommand")
	}
	return c.DB.EditString(c.Args[1], "setbit", func(s *str.String) error { return runBitfieldSteps(c, s, steps) })
}

func runBitfieldSteps(c *command.Call, s *str.String, steps []bitfieldStep) error {
	c.Reply.Array(len(steps))
	for i := range steps {
		step := &steps[i]
		old := step.field.Get(s.Bytes())
		if !step.writes() {
			c.Reply.Int(old)
			continue
		}
		n, fits := step.field.Fit(step.operand, step.saturate)
		if step.add {
			n, fits = step.field.Add(old, step.operand, step.saturate)
		}
		switch {
		case !fits && step.fail:
			n = old // The string still grows to hold the field.
			c.Reply.Null()
		case step.add:
			c.Reply.Int(n)
		default:
			c.Reply.Int(old)
		}
		putBitfield(s, step.field, old, n)
	}
	return nil
}
