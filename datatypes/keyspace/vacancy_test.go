package keyspace

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVacanciesArePassedOver(t *testing.T) {
	var v vacancies
	for stripe := range Stripes {
		v.add(stripe)
	}
	occupied := []int{0, 63, 64, 700, Stripes - 1}
	for _, stripe := range occupied {
		v.remove(stripe)
	}
	var visited []int
	for stripe := v.after(-1); stripe < Stripes; stripe = v.after(stripe) {
		visited = append(visited, stripe)
	}
	require.Equal(t, occupied, visited)
}
