package tracking

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTrimInvalidatesWhatItForgets(t *testing.T) {
	var table Table
	invalidated := map[string]bool{}
	c := table.Open(func(keys [][]byte, _ int64) { invalidated[string(keys[0])] = true })
	for i := range 500 {
		table.Read(c, []byte(strconv.Itoa(i)))
	}
	table.Trim(10)
	assert.Len(t, invalidated, 490)
	for i := range 500 {
		table.Changed([]byte(strconv.Itoa(i)), nil, 0, new(Batch))
	}
	assert.Len(t, invalidated, 500)
}

func TestClosedClientsDoNotPileUp(t *testing.T) {
	var table Table
	stayer := table.Open(nil)
	for i := range 1000 {
		c := table.Open(nil)
		table.Read(c, []byte("constant"))
		table.Follow(c, []string{strconv.Itoa(i)})
		table.Close(c)
	}
	keys, items, prefixes := table.Size()
	assert.Equal(t, []int{1, 1, 0}, []int{keys, items, prefixes})

	table.Close(stayer)
	keys, items, _ = table.Size()
	assert.Zero(t, keys+items)
}
