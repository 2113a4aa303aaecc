// Package lcs finds a longest common subsequence of two strings.
//
// It keeps the classic table as one bit per cell, which says whether the length
// grows at that column, and fills 64 cells with one addition.
package lcs

import "math/bits"

// Run is Len bytes of the subsequence that stand together in both strings, at
// offsets A and B.
type Run struct{ A, B, Len int }

// Find returns the subsequence as runs, from last to first, and its length. Of
// several equally long ones, it picks the one that Redis does. Time and memory
// grow with the product of the lengths.
func Find(a, b []byte) (runs []Run, length int) {
	if len(a) == 0 || len(b) == 0 {
		return nil, 0
	}
	words := (len(b) + 63) / 64
	table := fill(a, b, words)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch {
		case a[i] == b[j]:
			if last := len(runs) - 1; last >= 0 && runs[last].A == i+1 && runs[last].B == j+1 {
				runs[last] = Run{i, j, runs[last].Len + 1}
			} else {
				runs = append(runs, Run{i, j, 1})
			}
			i, j, length = i-1, j-1, length+1
		case table[i*words+j/64]>>(j%64)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs, length
}

// fill returns a row of words for each byte of a. Bit j of row i is set if
// a[:i+1] has more in common with b[:j+1] than with b[:j].
func fill(a, b []byte, words int) []uint64 {
	var places [256][]uint64 // Where b has each byte of a.
	for _, c := range a {
		if places[c] == nil {
			places[c] = make([]uint64, words)
		}
	}
	for j, c := range b {
		if places[c] != nil {
			places[c][j/64] |= 1 << (j % 64)
		}
	}

	table := make([]uint64, len(a)*words)
	above := table[:words]
	for i, c := range a {
		row := table[i*words:][:words]
		var sum, carry uint64
		for w, matches := range places[c] {
			flat := ^above[w]
			sum, carry = bits.Add64(flat, flat&matches, carry)
			row[w] = ^(sum | flat&^matches)
		}
		above = row
	}
	return table
}
