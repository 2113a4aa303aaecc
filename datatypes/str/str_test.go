package str

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/datatypes/value"
	"moonbase/datatypes/value/valuetest"
)

// edit makes a random change to both s and model.
func edit(r *rand.Rand, s *String, model []byte) []byte {
	fill := bytes.Repeat([]byte{byte(1 + r.IntN(255))}, r.IntN(3*maxEditedPacked)>>r.IntN(10))
	if r.IntN(3) == 0 {
		s.Replace(fill)
		return fill
	}
	offset := r.IntN(len(model) + 50)
	copy(s.Window(offset, len(fill)), fill)
	model = append(model, make([]byte, max(offset+len(fill)-len(model), 0))...)
	copy(model[offset:], fill)
	return model
}

func TestEditsMatchAModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		s, model := &String{Edit: new(value.Edit)}, []byte{}
		for i := range 20 {
			model = edit(r, s, model)
			require.Equal(t, string(model), string(s.Bytes()))
			require.Equal(t, i+1, s.Edit.Changes)
		}
		n := r.Int64()
		s.SetInt(n)
		require.Equal(t, strconv.FormatInt(n, 10), string(s.Bytes()))
	}
}

func TestUndoRestoresTheString(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	s := new(String)
	for range 200 {
		before, tx := string(s.Bytes()), valuetest.Begin((*value.Value)(s))
		for range 5 {
			edit(r, s, bytes.Clone(s.Bytes()))
		}
		*s = String(tx.Rollback())
		require.Equal(t, before, string(s.Bytes()))
		edit(r, s, []byte(before))
	}
}

func TestLongStringsAreCopiedUnlessOwned(t *testing.T) {
	b := make([]byte, value.MaxPacked+1)
	assert.Nil(t, Of(b[1:]).Large)
	copied, owned := String(Of(b)), String(Own(b))
	cloned := String{Large: owned.Large.Clone()}
	b[0] = 1
	assert.Equal(t, []byte{0, 1, 0}, []byte{copied.Bytes()[0], owned.Bytes()[0], cloned.Bytes()[0]})
	assert.Greater(t, owned.Large.Memory(), len(b))
}
