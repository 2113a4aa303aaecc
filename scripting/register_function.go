package scripting

import (
	"strings"

	"moonbase/scripting/lua/vm"
)

// registerFunction is redis.register_function.
func (s *state) registerFunction(*vm.State) int {
	l := s.loading
	if l == nil {
		refuse(s.State, "redis.register_function can only be called on FUNCTION LOAD command")
	}
	function := new(Function)
	var callback vm.Value
	switch s.Top() {
	case 1:
		callback = s.readNamedArguments(function)
	case 2:
		function.Name = s.stringFor(s.Arg(1), "first argument to")
		callback = s.functionFor(s.Arg(2), "second argument to")
	default:
		refuse(s.State, "wrong number of arguments to redis.register_function")
	}

	name := strings.ToLower(function.Name)
	if !l.first {
		l.register(name, callback)
		return 0
	}
	if !isLibraryName(name) {
		refuse(s.State, "Library "+nameRule)
	}
	if _, taken := l.unit.slots[name]; taken {
		refuse(s.State, "Function already exists in the library")
	}
	function.Library, function.Line = l.library, l.line(s)
	function.entry = entry{runtime: s.runtime, unit: l.unit, slot: l.register(name, callback), name: function.Name}
	l.library.Functions = append(l.library.Functions, function)
	return 0
}

func (s *state) readNamedArguments(function *Function) (callback vm.Value) {
	table, ok := s.Arg(1).(*vm.Table)
	if !ok {
		refuse(s.State, "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	named := false
	for key, v := range s.Pairs(table) {
		field, ok := s.ToString(key)
		if !ok {
			refuse(s.State, "named argument key given to redis.register_function is not a string")
		}
		switch strings.ToLower(field) {
		case "function_name":
			function.Name, named = s.stringFor(v, "function_name argument given to"), true
		case "description":
			function.Description = new(s.stringFor(v, "description argument given to"))
		case "callback":
			callback = s.functionFor(v, "callback argument given to")
		case "flags":
			function.Flags = s.readFlags(v)
		default:
			refuse(s.State, "unknown argument given to redis.register_function")
		}
	}
	if !named {
		refuse(s.State, "redis.register_function must get a function name argument")
	}
	if callback == nil {
		refuse(s.State, "redis.register_function must get a callback argument")
	}
	return callback
}

func (s *state) readFlags(v vm.Value) (flags Flags) {
	list, ok := v.(*vm.Table)
	if !ok {
		refuse(s.State, "flags argument to redis.register_function must be a table representing function flags")
	}
	for i := 1; !vm.IsNil(vm.GetInt(list, i)); i++ {
		name, _ := s.ToString(vm.GetInt(list, i))
		flag := FlagNamed(strings.ToLower(name))
		if flag == 0 {
			refuse(s.State, "unknown flag given")
		}
		flags |= flag
	}
	return flags
}

func (s *state) stringFor(v vm.Value, role string) string {
	text, ok := s.ToString(v)
	if !ok {
		refuse(s.State, role+" redis.register_function must be a string")
	}
	return text
}

func (s *state) functionFor(v vm.Value, role string) vm.Value {
	if _, ok := v.(*vm.Function); !ok {
		refuse(s.State, role+" redis.register_function must be a function")
	}
	return v
}
