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
		meta, _ := inside(v).realMetatable().(*lua.LTable)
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
	in := inside(t)
	in.Metatable = lua.LNil
	if meta != nil {
		in.Metatable = meta
	}
	if in.sparse {
		in.sparse = false
		s.markSparse(in)
	}
}

// SetStringMethods makes methods the __index of every string.
func (s *State) SetStringMethods(methods *lua.LTable) {
	s.Define(s.strings, "__index", methods)
	s.Define(s.l.GetMetatable(anyString).(*lua.LTable), "__index", methods)
}

// markSparse is for a table that has an index in its hash part, where the VM
// does not look for it. The table gets a stand-in metatable whose __index does.
// The stand-in keeps the real metatable as its only item, with a copy of the
// metamethods that the VM calls by itself.
func (s *State) markSparse(t *table) {
	if t.sparse {
		return
	}
	standIn := s.standIn
	if meta, ok := t.Metatable.(*lua.LTable); ok {
		standIn = s.NewList(meta)
		s.SetField(standIn, "__index", GetField(s.standIn, "__index"))
		for _, event := range [...]string{"__call", "__eq", "__lt", "__le", "__add", "__sub", "__mul", "__div", "__unm"} {
			if method := GetField(meta, event); !IsNil(method) {
				s.SetField(standIn, event, method)
			}
		}
	}
	t.Metatable, t.sparse = standIn, true
}

func (t *table) realMetatable() lua.LValue {
	if t.sparse {
		return GetInt(t.Metatable.(*lua.LTable), 1)
	}
	return t.Metatable
}

// Index returns object[key], with metamethods.
func (s *State) Index(object, key lua.LValue) lua.LValue {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		if isTable {
			if v := Get(t, key); !IsNil(v) {
				return v
			}
		}
		switch handler := s.Metamethod(object, "__index").(type) {
		case *lua.LNilType:
			if !isTable {
				s.operandError("index", object, noRegister)
			}
			return lua.LNil
		case *lua.LFunction:
			return s.Call1(handler, object, key)
		default:
			object = handler
		}
	}
	s.Fail("loop in gettable")
	return nil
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
