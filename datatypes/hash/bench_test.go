package hash

import (
	"strconv"
	"testing"
)

func BenchmarkOverwrite(b *testing.B) {
	for _, n := range []int{3, 100, 1_000_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			h, buf := filled(n), []byte("field:0000000")
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				field := strconv.AppendInt(buf[:len("field:")], int64(i%n), 10)
				h.Set(field, field)
			}
		})
	}
}

func BenchmarkSetDeadline(b *testing.B) {
	const n = 1_000_000
	h := filled(n)
	for i := 0; b.Loop(); i++ {
		h.SetDeadline(name(i%n), int64(i+1))
	}
}
