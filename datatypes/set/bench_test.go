package set

import "testing"

func BenchmarkPopAndAdd(b *testing.B) {
	for name, s := range map[string]*Set{
		"integers": filled("", 500),
		"listed":   filled("member:", 100),
		"million":  filled("member:", 1_000_000),
	} {
		b.Run(name, func(b *testing.B) {
			var member []byte
			b.ReportAllocs()
			for b.Loop() {
				member = s.Pop(member[:0])
				s.Add(member)
			}
		})
	}
}
