package stdlib

import (
	"moonbase/scripting/lua/vm"
)

// idleBytes is about what a state uses before a script runs.
const idleBytes = 64 << 10

// newCollectGarbage makes collectgarbage. Go's collector serves the whole
// server, so scripts cannot steer it: the options only give their usual replies.
func newCollectGarbage() vm.Func {
	const defaultSetting = 200
	settings := map[string]int{}
	return func(s *vm.State) int {
		option, argument := s.OptString(1, "collect"), s.OptInt(2, 0)
		switch option {
		case "collect", "stop", "restart":
			return s.Return(s.Int(0))
		case "step":
			return s.Return(vm.True)
		case "count":
			return s.Return(s.Number(kilobytesInUse(s)))
		case "setpause", "setstepmul":
			if len(settings) == 0 {
				s.OnReset(func(bool) { clear(settings) })
			}
			previous, ok := settings[option]
			if !ok {
				previous = defaultSetting
			}
			settings[option] = argument
			return s.Return(s.Int(previous))
		}
		return s.ArgError(1, "invalid option '"+option+"'")
	}
}

func baseGCInfo(s *vm.State) int { return s.Return(s.Int(int(kilobytesInUse(s)))) }

func kilobytesInUse(s *vm.State) float64 { return float64(idleBytes+s.AllocatedBytes()) / 1024 }
