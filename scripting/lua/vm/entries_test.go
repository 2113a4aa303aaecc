package vm

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
)

// The sizes cross the point where an index is made, in both directions, on recycled tables.
func TestTablesAgreeWithAMap(t *testing.T) {
	s, random := New(), rand.New(rand.NewPCG(1, 2))
	keys := []lua.LValue{lua.LTrue, lua.LFalse, s.NewTable(0, 0), s.NewTable(0, 0), lua.LString(""), lua.LString("__add")}
	for i := range 100 {
		keys = append(keys, lua.LNumber(i), lua.LNumber(i)-0.5, lua.LString("k"+strconv.Itoa(i)))
	}
	for range 200 {
		s.Begin()
		table, model := s.NewTable(0, random.IntN(20)), map[lua.LValue]lua.LValue{}
		random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		inUse := keys[:1+random.IntN(len(keys))>>random.IntN(4)]
		for step := range 4 * len(inUse) {
			key := inUse[random.IntN(len(inUse))]
			if removing := step/len(inUse)%2 == 1; removing == (random.IntN(20) > 0) {
				s.Set(table, key, lua.LNil)
				delete(model, key)
			} else {
				s.Set(table, key, lua.LNumber(step))
				model[key] = lua.LNumber(step)
			}
		}
		read, walked := map[lua.LValue]lua.LValue{}, map[lua.LValue]lua.LValue{}
		for _, key := range keys {
			if v := Get(table, key); !IsNil(v) {
				read[key] = v
			}
		}
		for key, v := s.Next(table, lua.LNil); !IsNil(key); key, v = s.Next(table, key) {
			require.Nil(t, walked[key])
			walked[key] = v
		}
		require.True(t, maps.Equal(model, read) && maps.Equal(model, walked))
		s.Reset(true)
	}
}
