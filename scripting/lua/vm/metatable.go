package vm

import (
	lua "github.com/yuin/gopher-lua"
)

// maxMetaChain bounds a chain of __index or __newindex tables.
const maxMetaChain = 100

// Metatable returns the metatable of v, or nil. It ignores __metatable.
func (s *State) Metatable(v lua.LValue) *lua.LTable {
	switch v := v.(type) {
	case *lua.LTable:
		meta, _ := v.Metatable.(*lua.LTable)
		return meta
	case *lua.LUserData:
		meta, _ := v.Metatable.(*lua.LTable)
		return meta
	case lua.LString:
		return s.strings
	}
	return nil
}

// Metamethod returns a field of v's metatable, or LNil.
func (s *State) Metamethod(v lua.LValue, event string) lua.LValue {
	if meta := s.Metatable(v); meta != nil {
		return GetField(meta, event)
	}
	return lua.LNil
}

// SetMetatable sets the metatable of t, or removes it if meta is nil.
func (s *State) SetMetatable(t, meta *lua.LTable) {
	s.CheckWritable(t)
	t.Metatable = lua.LNil
	if meta != nil {
		t.Metatable = meta
	}
}

// SetStringMethods makes methods the __index of every string.
func (s *State) SetStringMethods(methods *lua.LTable) { s.Define(s.strings, "__index", methods) }

// copyForVM copies a field to where the VM looks for it. The VM reads no table by
// itself, but for globals and for some metamethods.
func (s *State) copyForVM(t *table, name string, v lua.LValue) {
	if t.strdict == nil {
		t.strdict = map[string]lua.LValue{}
		s.account(mapBytes)
	}
	t.strdict[name] = v
}

func (s *State) copyMetamethodForVM(t *table, name string, v lua.LValue) {
	switch name {
	case "__call", "__eq", "__lt", "__le", "__add", "__sub", "__mul", "__div", "__unm":
		if !IsNil(v) && !Is[*lua.LFunction](v) { // The VM would not try its __call.
			v = GetField(s.vmArithmetic, name)
		}
		if t.strdict != nil || !IsNil(v) {
			s.copyForVM(t, name, v)
		}
	}
}

// Index returns object[key], with metamethods.
func (s *State) Index(object, key lua.LValue) lua.LValue { return s.index(object, key, noRegister) }

// index is told where object came from, for an error message.
func (s *State) index(object, key lua.LValue, register int) lua.LValue {
	v, last, handler := s.peek(object, key)
	switch {
	case v != nil:
		return v
	case last == nil:
		s.Fail("loop in gettable")
	case s.Metatable(object) == nil:
		s.operandError("index", object, register)
	case IsNil(handler):
		s.operandError("index", last, noRegister)
	}
	return s.Call1(handler, last, key)
}

// peek returns object[key], unless that takes a call or is an error. Then v is Go's nil, and
// last is where the chain of __index stopped at handler, or nil if it is too long.
func (s *State) peek(object, key lua.LValue) (v, last, handler lua.LValue) {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		if isTable {
			if v := Get(t, key); !IsNil(v) || IsNil(t.Metatable) {
				return v, nil, nil
			}
		}
		if isTable {
			handler = s.indexEvent.in(t.Metatable.(*lua.LTable))
		} else {
			handler = s.Metamethod(object, "__index")
		}
		switch {
		case IsNil(handler) && isTable:
			return lua.LNil, nil, nil
		case IsNil(handler), Is[*lua.LFunction](handler):
			return nil, object, handler
		}
		object = handler
	}
	return nil, nil, nil
}

// assign does object[key] = v, with metamethods. register is where object came
// from, for an error message.
func (s *State) assign(object, key, v lua.LValue, register int) {
	for range maxMetaChain {
		handler := s.Metamethod(object, "__newindex")
		if t, ok := object.(*lua.LTable); ok {
			s.CheckWritable(t)
			if IsNil(handler) || !IsNil(Get(t, key)) {
				s.store(inside(t), key, v)
				return
			}
			s.checkKey(key)
		}
		switch handler.(type) {
		case *lua.LNilType:
			s.operandError("index", object, register)
		case *lua.LFunction:
			s.Call1(handler, object, key, v)
			return
		}
		object, register = handler, noRegister
	}
	s.Fail("loop in settable")
}

// Less returns a < b, with metamethods.
func (s *State) Less(a, b lua.LValue) bool {
	switch x := a.(type) {
	case lua.LNumber:
		if y, ok := b.(lua.LNumber); ok {
			return x < y
		}
	case lua.LString:
		if y, ok := b.(lua.LString); ok {
			return x < y
		}
	}
	method := s.Metamethod(a, "__lt")
	if a.Type() != b.Type() || IsNil(method) || method != s.Metamethod(b, "__lt") {
		s.orderError(a, b)
	}
	return Truthy(s.Call1(method, a, b))
}
