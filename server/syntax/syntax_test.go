package syntax

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var examples = map[string]int{
	"":                                        0,
	"key [key ...] timeout":                   2,
	"key [NX|XX] [EX seconds|KEEPTTL]":        1,
	"key field value [field value ...]":       3,
	"[GET pattern [GET pattern ...]]":         0,
	"<LEFT|RIGHT> [WEIGHTS w [w ...]]":        1,
	"STREAMS key [key ...] id [id ...]":       3,
	"<FROM member|AT x y> [COUNT n [ANY]]":    2,
	"[<MAXLEN|MINID> [=|~] threshold] <*|id>": 1,
}

func TestLinesComeBackAsWritten(t *testing.T) {
	for line, least := range examples {
		args, err := Parse(line)
		require.NoError(t, err)
		assert.Equal(t, line, Format(args))
		assert.Equal(t, least, LeastWords(args), line)
	}
}

func TestTree(t *testing.T) {
	args, err := Parse("key [EX seconds|KEEPTTL] score member [score member ...]")
	require.NoError(t, err)
	assert.Equal(t, []Arg{
		{Name: "key", Type: Key},
		{Name: "seconds-keepttl", Type: OneOf, Optional: true, Args: []Arg{
			{Name: "seconds", Type: Integer, Token: "EX"}, {Name: "keepttl", Type: PureToken, Token: "KEEPTTL"},
		}},
		{Name: "score-member", Type: Block, Multiple: true, Args: []Arg{{Name: "score", Type: Double}, {Name: "member", Type: String}}},
	}, args)
}

func TestMalformedLines(t *testing.T) {
	for _, line := range []string{"[a", "a]", "<a", "[]", "a|", "|a", "a ...", "<a ...>", "[a ... b]", strings.Repeat("[", 1<<20)} {
		_, err := Parse(line)
		assert.Error(t, err, line)
	}
}

func FuzzParse(f *testing.F) {
	for line := range examples {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args, err := Parse(line)
		if err != nil || strings.Count(line, "...") > 4 || len(line) > 100 { // Format doubles what repeats.
			return
		}
		again, err := Parse(Format(args))
		require.NoError(t, err)
		assert.Equal(t, LeastWords(args), LeastWords(again))
	})
}
