package pattern

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// patience ends a search after that many polls.
type patience int

const gaveUp = "gave up"

func (p *patience) Poll(int) {
	if *p--; *p < 0 {
		panic(gaveUp)
	}
}

// describe gives the span and captures of the first match, or why there is none.
func describe(subject, source string, polls patience) (text string) {
	defer func() {
		if r := recover(); r == gaveUp {
			text = gaveUp
		} else if r != nil {
			panic(r)
		}
	}()
	var m Match
	p := Compile(source)
	found, err := p.Find(&m, subject, 0, &polls)
	if err != nil {
		return err.Error()
	}
	if !found {
		return "none"
	}
	text = fmt.Sprintf("%d:%s", m.Start, subject[m.Start:m.End])
	for i := range p.Captures() {
		switch span, isPosition, err := m.Capture(i); {
		case err != nil:
			return err.Error()
		case isPosition:
			text += fmt.Sprintf("|@%d", span.Start)
		default:
			text += "|" + subject[span.Start:span.End]
		}
	}
	return text
}

var cases = []struct{ subject, pattern, want string }{
	{"", "", "0:"},
	{"abc", "$", "3:"},
	{"abc", "^b", "none"},
	{"a$b^", "$b^", "1:$b^"},
	{"*a", "*a", "0:*a"},
	{"key=val", "(%w+)=()(%w+)", "0:key=val|key|@4|val"},
	{"  pad  ", "^%s*(.-)%s*$", "0:  pad  |pad"},
	{"17-5", "((%d+)%-(%d+))", "0:17-5|17-5|17|5"},
	{"aaab", "(a*)(a?)ab", "0:aaab|aa|"},
	{"f(a(b)c)d", "%b()", "1:(a(b)c)"},
	{"(()", "^%b()", "none"},
	{`"a"b"`, `%b""`, `0:"a"`},
	{`say 'h"i' ok`, `(["'])(.-)%1`, `4:'h"i'|'|h"i`},
	{"aa", "()%1", "none"},
	{"THE (quick)", "%f[%l]%a+", "5:quick"},
	{"ab", "%f[%z]", "2:"},
	{"a-b]c", "[]%-]+", "1:-"},
	{"x-y", "[a-]", "1:-"},
	{"]]x", "[^]]", "2:x"},
	{"a]", "[+-%]]", "1:]"},
	{"a\xc8_", "%W", "1:\xc8"},
	{"ab", "a\x00c", "0:a"},
	{"b", "a[", "none"},
	{"a", "a[", "malformed pattern (missing ']')"},
	{"a", "[%", "malformed pattern (missing ']')"},
	{"a", "a%", "malformed pattern (ends with '%')"},
	{"a", "%b(", "unbalanced pattern"},
	{"a", "%fa", "missing '[' after '%f' in pattern"},
	{"a", "a)", "invalid pattern capture"},
	{"a", "(a", "unfinished capture"},
	{"a", "(a%1)", "invalid capture index"},
	{"a", "%0", "invalid capture index"},
	{"a", strings.Repeat("()", 33), "too many captures"},
}

func TestFind(t *testing.T) {
	for _, c := range cases {
		require.Equal(t, c.want, describe(c.subject, c.pattern, 0), "%q in %q", c.pattern, c.subject)
	}
}

func TestClassesAgreeWithPOSIX(t *testing.T) {
	for class, name := range map[string]string{
		"a": "alpha", "c": "cntrl", "d": "digit", "l": "lower", "p": "punct",
		"s": "space", "u": "upper", "w": "alnum", "x": "xdigit",
	} {
		posix := regexp.MustCompile("[[:" + name + ":]]")
		for c := range 256 {
			subject := string([]byte{byte(c)})
			want := posix.MatchString(subject)
			require.Equal(t, want, describe(subject, "%"+class, 0) != "none", "%%%s, byte %d", class, c)
			require.Equal(t, want, describe(subject, "%"+strings.ToUpper(class), 0) == "none")
		}
	}
}

func TestLongPatternNeedsNoStack(t *testing.T) {
	subject := strings.Repeat("a", 200_000)
	require.Equal(t, "0:"+subject, describe(subject, strings.Repeat("a?", len(subject)), 1000))
}

func TestSlowSearchesPoll(t *testing.T) {
	subject := strings.Repeat("a", 100_000)
	for _, source := range []string{"a*a*a*b", ".-.-b", "%bab", "(a*)%1b", strings.Repeat("a?", 50) + "b"} {
		require.Equal(t, gaveUp, describe(subject, source, 10), source)
	}
}

// FuzzFind checks that spans stay within the subject, and that the search
// finds the same as anchored attempts at each position in turn.
func FuzzFind(f *testing.F) {
	for _, c := range cases {
		f.Add(c.subject, c.pattern)
	}
	f.Fuzz(func(t *testing.T, subject, source string) {
		if describe(subject, source, 4) == gaveUp || strings.HasPrefix(source, "^") {
			return
		}
		polls := patience(1 << 20)
		var got, want Match
		found, err := Compile(source).Find(&got, subject, 0, &polls)
		var wantFound bool
		var wantErr error
		for at := 0; at <= len(subject) && !wantFound && wantErr == nil; at++ {
			wantFound, wantErr = Compile("^"+source).Find(&want, subject, at, &polls)
		}
		require.Equal(t, []any{wantFound, wantErr, want.Span}, []any{found, err, got.Span})
	})
}

func BenchmarkFind(b *testing.B) {
	polls := patience(1 << 30)
	var m Match
	b.ReportAllocs()
	for b.Loop() {
		if found, _ := Compile("(%w+):(%d+)$").Find(&m, "bull:emails:job:1700000000", 0, &polls); !found {
			b.Fatal("no match")
		}
	}
}
