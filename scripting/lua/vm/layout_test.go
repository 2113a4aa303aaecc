package vm

import (
	"cmp"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
)

// A new version of gopher-lua that moves a private field must fail here.
func TestLayoutsMatchGopherLua(t *testing.T) {
	state := reflect.TypeFor[lua.LState]()
	pointee := func(name string) reflect.Type {
		field, ok := state.FieldByName(name)
		require.True(t, ok, name)
		return field.Type.Elem()
	}
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[table]():    reflect.TypeFor[lua.LTable](),
		reflect.TypeFor[thread]():   state,
		reflect.TypeFor[upvalue]():  reflect.TypeFor[lua.Upvalue](),
		reflect.TypeFor[registry](): pointee("reg"),
		reflect.TypeFor[frame]():    pointee("currentFrame"),
	} {
		for i := range min(ours.NumField(), theirs.NumField()) {
			a, b := ours.Field(i), theirs.Field(i)
			if ours == reflect.TypeFor[table]() {
				a.Name = cmp.Or(map[string]string{"_": "dict", "entries": "keys", "index": "k2i"}[a.Name], a.Name)
			}
			assert.Equal(t, []any{b.Name, b.Offset, b.Type.Size()}, []any{a.Name, a.Offset, a.Type.Size()}, ours)
		}
	}
	mark, _ := reflect.TypeFor[table]().FieldByName("mark")
	assert.Equal(t, reflect.TypeFor[lua.LTable]().Size(), mark.Offset)
}

func TestBoxedValuesEqualPlainOnes(t *testing.T) {
	s := New()
	for i := range 3 * slabValues {
		assert.True(t, s.Number(float64(i)+0.5) == lua.LNumber(i)+0.5)
		text := string(rune('a' + i))
		assert.True(t, s.CopyString(Bytes(text)) == lua.LString(text))
	}
}
