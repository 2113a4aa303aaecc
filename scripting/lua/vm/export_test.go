package vm

// CompileWith is Compile with another bound on the fast path.
var CompileWith = compileWith

// MeasureAtNextTick makes the next Tick poll and measure memory.
func (s *State) MeasureAtNextTick() { s.ticksLeft, s.used = 0, s.MemoryLimit }
