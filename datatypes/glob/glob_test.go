package glob

import (
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern string
		yes, no []string
	}{
		{``, []string{""}, []string{"a"}},
		{`*`, []string{"", "a/b", "\x00\xff"}, nil},
		{`h?llo`, []string{"hello", "h\xffllo"}, []string{"hllo", "héllo", "Hello"}},
		{`a*b**c`, []string{"abc", "abcbc", "a-b-c"}, []string{"abcd", "ac"}},
		{`[ae]`, []string{"a", "e"}, []string{"b", "", "ae"}},
		{`[^a-c]`, []string{"d", "^"}, []string{"b", ""}},
		{`[c-a]`, []string{"b"}, []string{"d"}},
		{`[\]\-]`, []string{"]", "-"}, []string{`\`}},
		{`[]`, nil, []string{"]", "", "[]"}},
		{`[ab`, []string{"a", "b"}, []string{"[ab"}},
		{`\*\?`, []string{"*?"}, []string{"a?"}},
		{`a\`, []string{`a\`}, []string{"a"}},
		{strings.Repeat("a*", 100) + "b", nil, []string{strings.Repeat("a", 10_000)}},
	} {
		for _, text := range c.yes {
			assert.True(t, Match([]byte(c.pattern), []byte(text)), "%q against %q", c.pattern, text)
		}
		for _, text := range c.no {
			assert.False(t, Match([]byte(c.pattern), []byte(text)), "%q against %q", c.pattern, text)
		}
	}
}

func TestShortPatternsMatchAsPathsDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	join := func(parts ...string) (s string) {
		for range rng.IntN(7) {
			s += parts[rng.IntN(len(parts))]
		}
		return s
	}
	for range 20_000 {
		pattern, text := join("a", "b", "*", "*", "?", "[ab]", `\*`), join("a", "b", "*", "?")
		want, _ := path.Match(pattern, text)
		assert.Equal(t, want, Match([]byte(pattern), []byte(text)), "%q against %q", pattern, text)
	}
}

// FuzzMatch compares with path.Match where the two mean the same.
func FuzzMatch(f *testing.F) {
	f.Add(`a*[^bc]?\*`, "axxdy*")
	f.Add(`*[a-`, "a")
	common := regexp.MustCompile(`^[ -,0-~]*$`) // ASCII without the slash, and without ranges, which may be reversed.
	f.Fuzz(func(t *testing.T, pattern, text string) {
		got := Match([]byte(pattern), []byte(text))
		if want, err := path.Match(pattern, text); err == nil && common.MatchString(pattern+text) {
			assert.Equal(t, want, got)
		}
	})
}
