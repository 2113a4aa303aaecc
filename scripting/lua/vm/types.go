package vm

import lua "github.com/yuin/gopher-lua"

// Value is any Lua value: [Nil], or one of the types below. They are
// gopher-lua's, under names that spare other packages from importing it.
type Value = lua.LValue

type (
	// Bool is a Lua boolean.
	Bool = lua.LBool
	// Number is a Lua number. [State.Number] makes a Value of one without allocating.
	Number = lua.LNumber
	// String is a Lua string. [State.String] makes a Value of one and counts its memory.
	String = lua.LString
	// Table is a Lua table. Use it only through this package's functions, such as
	// [Get] and [State.Set]: its own methods assume another layout.
	Table = lua.LTable
	// Function is a Lua function, or a [Func] that Lua can call.
	Function = lua.LFunction
	// UserData is a value that scripts can hold but not look into, such as cjson.null.
	UserData = lua.LUserData
	// Coroutine is a Lua thread. Use it only through [State.Resume] and [State.Status].
	Coroutine = lua.LState
	// NilType is the type of Nil, for type switches.
	NilType = lua.LNilType
)

// Nil is Lua's nil. Go's nil is not a Lua value.
var Nil = lua.LNil

// Lua's booleans.
const (
	True  = Bool(true)
	False = Bool(false)
)

// Is reports whether v has the type T, as in Is[*Table](v).
func Is[T Value](v Value) bool {
	_, ok := v.(T)
	return ok
}
