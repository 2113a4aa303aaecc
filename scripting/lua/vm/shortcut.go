package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"moonbase/scripting/lua/compile"
)

// shortcut is a compile.Shortcut that is linked to a state. It either loads a
// term or branches on a condition.
type shortcut struct {
	term
	target    int // The register to load.
	height    int // How many registers it and those that can follow it reach.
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
// always further on. It returns the next instruction, and false if a formula declined.
func (s *State) take(c *shortcut, f *frame) (pc int, ok bool) {
	reg := s.reg
	reg.top = max(reg.top, f.LocalBase+c.height)
	for r := reg.array[f.LocalBase:]; ; {
		holds := no
		if c.condition != nil {
			if holds = c.condition(r); holds >= declined {
				break
			}
		} else if v := c.value(r); v != nil {
			r[c.target] = v
		} else {
			break
		}
		out := &c.exits[holds]
		if c = out.next; c == nil {
			return out.pc, true
		}
	}
	return c.code, false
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
		c.height = source.Register + 1
		for _, out := range c.exits {
			if out.next != nil {
				c.height = max(c.height, out.next.height)
			}
		}
		byStart[source.Start] = c
	}
	return byStart
}
