package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/compile"
)

// shortcut is a compile.Shortcut that is linked to a state. It either loads a
// term or branches on a condition.
type shortcut struct {
	term
	target    int // The register to load.
	condition condition
	exits     [2]exit // After a load, the first. After a condition, by its truth.
	code      int     // Where the VM takes over if the formula declines.
}

// exit is where a short cut ends, and the one that starts there, if any.
type exit struct {
	pc   int
	next *shortcut
}

// take follows short cuts from c for as long as one leads to another, which is
// always further on. It reports false if a formula declined.
func (s *State) take(c *shortcut, f *frame) bool {
	reg := s.reg
	r, filled := reg.array[f.LocalBase:], 0
	var out *exit
	for ; c != nil; c = out.next {
		if c.condition == nil {
			v := c.value(r)
			if v == nil {
				break
			}
			r[c.target], filled, out = v, max(filled, c.target+1), &c.exits[0]
		} else if holds := c.condition(r); holds < declined {
			out = &c.exits[holds]
		} else {
			break
		}
	}
	reg.top = max(reg.top, f.LocalBase+filled)
	if c != nil {
		f.Pc = c.code
		return false
	}
	f.Pc = out.pc
	return true
}

// linkShortcuts returns the short cuts of f by the instruction at which they start.
func (s *State) linkShortcuts(f *compile.Function) []*shortcut {
	byStart, linked := make([]*shortcut, len(f.Code)), make([]shortcut, len(f.Shortcuts))
	// exitTo passes over jumps forward, and the ticks before other short cuts.
	exitTo := func(pc int) exit {
		const maxHops = 4
		for range maxHops {
			switch in := compile.Instruction(f.Code[pc]); {
			case byStart[pc] != nil:
			case in.Opcode() == lua.OP_JMP && in.Offset() >= 0:
				pc += 1 + in.Offset()
			case in.IsTrap() && compile.Operator(in.A()) == compile.Tick && byStart[pc+1] != nil:
				pc++
			}
		}
		return exit{pc, byStart[pc]}
	}
	for i, source := range slices.Backward(f.Shortcuts) {
		c := &linked[i]
		if c.code = source.Start; compile.Instruction(f.Code[c.code]).IsTrap() {
			c.code++
		}
		if source.Jump == 0 {
			c.term, c.target, c.exits[0] = s.term(source.Formula), source.Register, exitTo(source.End)
		} else {
			c.condition = s.condition(source.Formula)
			c.exits[truthOf(source.Sense)], c.exits[truthOf(!source.Sense)] = exitTo(source.Jump), exitTo(source.End)
		}
		byStart[source.Start] = c
	}
	return byStart
}
