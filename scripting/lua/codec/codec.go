// Package codec is Redis's serialisation libraries for Lua: cjson, cmsgpack and struct.
// [Open] defines them as globals of a state; package stdlib calls it. Output and error
// messages are those of Redis's C libraries, and all memory counts towards the run's limit.
package codec

import (
	"moonbase/scripting/lua/vm"
)

// Open installs the libraries in a new state. States that stand for one Redis
// interpreter share their settings.
func Open(s *vm.State, settings *Settings) { open(s, openJSON(s, settings, nil)) }

// OpenLossless is Open with a cjson that departs from Redis's: by default it carries every
// finite number and an empty array through a round trip, and it shares no settings.
func OpenLossless(s *vm.State) *Scope {
	scope := new(Scope)
	open(s, openJSON(s, nil, scope))
	return scope
}

func open(s *vm.State, json *vm.Table) {
	s.SetGlobal("cjson", json)
	s.SetGlobal("cmsgpack", openMessagePack(s))
	s.SetGlobal("struct", s.NewLibrary(vm.Library{"pack": structPack, "size": structSize, "unpack": structUnpack}))
}

// bytesPerTick is how much text a scan covers in one tick.
const bytesPerTick = 64

// indexes counts the keys of t and finds the highest. It reports false as soon
// as it meets one that is not a positive 32-bit integer.
func indexes(s *vm.State, t *vm.Table) (count, highest int, ok bool) {
	items := vm.Items(t)
	s.Tick(len(items) / 16)
	for i, v := range items {
		if !vm.IsNil(v) {
			count, highest = count+1, i+1
		}
	}
	for _, e := range vm.Entries(t) {
		if s.Tick(1); vm.IsNil(e.Value) {
			continue
		}
		n, _ := e.Key.(vm.Number)
		if n < 1 || n >= 1<<31 || n != vm.Number(int(n)) {
			return 0, 0, false
		}
		count, highest = count+1, max(highest, int(n))
	}
	return count, highest, true
}
