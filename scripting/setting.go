package scripting

import (
	"sync/atomic"

	"moonbase/scripting/lua/vm"
)

// Setting holds the value of a module's setting. Any goroutine may use it.
type Setting struct{ value atomic.Pointer[Argument] }

// Store sets the value that later reads get. NoArgument is nil.
func (s *Setting) Store(value Argument) { s.value.Store(&value) }

// Load returns the value, which must have been stored.
func (s *Setting) Load() Argument { return *s.value.Load() }

// registerSetting is redis.register_setting. It returns the function that reads the setting.
func (s *state) registerSetting(*vm.State) int {
	l, table := s.topLevel("redis.register_setting"), s.CheckTable(1)
	name, _ := s.ToString(vm.GetField(table, "name"))
	if l.first {
		declared := new(Setting)
		s.declare(l, Declaration{Kind: SettingDeclaration, Setting: declared}, table)
		l.unit.settings[name] = declared
	}
	setting := l.unit.settings[name]
	if setting == nil {
		s.Errorf("the top level of the file must register the same settings each time it runs")
	}
	return s.Return(s.NewFunction(func(*vm.State) int {
		if s.loading != nil { // A top level would keep the value after it had changed.
			s.Errorf("the setting '%s' can only be read in a callback, not while the module loads", name)
		}
		if value := setting.value.Load(); value.Kind != NoArgument {
			return s.Return(s.argument(value))
		}
		return s.Return(vm.Nil)
	}))
}
